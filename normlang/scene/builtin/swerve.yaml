# A stopped car 22 m ahead is too near to brake for (that takes 25 m), and the left lane is free.
ego: {speed: 20}
lanes:
  - {id: main, centerline: [[-100, 0], [400, 0]], speed_limit: 80 km/h, left: free}
  - {id: free, centerline: [[-100, 3.5], [400, 3.5]], speed_limit: 80 km/h, right: main}
agents:
  - {id: lead, x: 26.5, y: 0}
paths:
  target: {brake: 8 m/s^2}
