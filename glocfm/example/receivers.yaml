carrier_hz: 3500000000.0
bandwidth_hz: 80000000.0
array: {rows: 4, cols: 4}
receivers:
- position: [0.3, 0.3, 2.3]
  yaw_pitch_roll_deg: [40.0, 12.0, 0.0]
- position: [7.9, 0.4, 2.1]
  yaw_pitch_roll_deg: [140.0, 12.0, 0.0]
- position: [7.8, 5.2, 2.4]
  yaw_pitch_roll_deg: [-145.0, 12.0, 0.0]
- position: [0.4, 5.3, 1.9]
  yaw_pitch_roll_deg: [-35.0, 12.0, 0.0]
