# A square kilometre of the Munich that ships with Sionna, and three stations above its roofs.
carrier_hz: 3.5e9
stations:
  - {name: south-west, position: [-290, -330, 45]}
  - {name: south-east, position: [210, -300, 45]}
  - {name: north, position: [-50, 160, 45]}
area: [-550, -600, 450, 400]
