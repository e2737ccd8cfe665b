# On a motorway, a slower car moves into the ego's lane 20 m ahead.
ego: {speed: 28}
lanes:
  - {id: main, centerline: [[-150, 0], [500, 0]], speed_limit: 120 km/h, right: slow}
  - {id: slow, centerline: [[-150, -3.5], [500, -3.5]], speed_limit: 120 km/h, left: main}
agents:
  - id: merger
    track:
      - [-5, -80.5, -3.5, 0, 21]
      - [0, 24.5, -3.5, 0, 21]
      - [0.5, 35, -3.2, 0.05, 21]
      - [1.5, 56, -1.75, 0.08, 21]
      - [2.5, 77, -0.3, 0.05, 21]
      - [3, 87.5, 0, 0, 21]
      - [20, 444.5, 0, 0, 21]
  - {id: lorry, kind: truck, x: 60, y: -3.5, speed: 20}
paths:
  target: {brake: 3 m/s^2}
