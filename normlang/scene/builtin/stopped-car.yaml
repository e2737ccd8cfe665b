# A car stands in the only lane, 35 m ahead. Cruising hits it after 2.3 s; braking at 3.3 m/s^2 is enough.
ego: {x: 0, y: 0, heading: 0, speed: 15, length: 4.5, width: 2}
lanes:
  - {id: main, centerline: [[-100, 0], [300, 0]], width: 3.5, speed_limit: 60 km/h}
agents:
  - {id: lead, kind: car, length: 4.5, width: 2, x: 39.5, y: 0, heading: 0, speed: 0}
paths:
  target: {brake: 3.5 m/s^2}
