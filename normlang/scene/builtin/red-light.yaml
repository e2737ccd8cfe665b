# The light 35 m ahead is red for the next 10 s.
ego: {speed: 13}
lanes:
  - {id: main, centerline: [[-100, 0], [300, 0]], speed_limit: 50 km/h}
lights:
  - {id: junction, stop_line: [[37.25, -1.75], [37.25, 1.75]], red: [[0, 10]]}
paths:
  target: {brake: 2.5 m/s^2}
