# A pedestrian steps onto a crosswalk from the right, and is in the lane when a cruising ego gets there.
ego: {speed: 11}
lanes:
  - {id: main, centerline: [[-100, 0], [300, 0]], speed_limit: 50 km/h}
  - {id: oncoming, centerline: [[300, 3.5], [-100, 3.5]], speed_limit: 50 km/h}
crosswalks:
  - {id: zebra, polygon: [[28, -1.75], [32, -1.75], [32, 5.25], [28, 5.25]]}
agents:
  - {id: walker, kind: pedestrian, x: 30, y: -3.5, heading: 90 deg, speed: 1.4}
paths:
  target: {brake: 2.5 m/s^2}
