# Two stations round a square, in the map of Munich that ships with Sionna RT.
carrier_hz: 3.5e9
stations:
  - {name: south, position: [8.5, 21, 27]}
  - {name: north, position: [100, 110, 15]}
area: [-20, 20, 140, 160]
heights: [1.5]
