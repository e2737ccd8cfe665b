# Three empty lanes, with the ego in the middle one.
ego: {speed: 15}
lanes:
  - {id: left, centerline: [[-100, 3.5], [400, 3.5]], speed_limit: 60 km/h, right: main}
  - {id: main, centerline: [[-100, 0], [400, 0]], speed_limit: 60 km/h, left: left, right: right}
  - {id: right, centerline: [[-100, -3.5], [400, -3.5]], speed_limit: 60 km/h, left: main}
paths:
  target: {brake: 3 m/s^2}
