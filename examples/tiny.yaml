# The packaged model. `normlang train examples/tiny.yaml` repeats its training; see docs/model.md.
out: runs/tiny
steps: 400
batch: 32
validate_every: 100
save_every: 200

model:
  layout:
    height: 64
    width: 120
    past_times: [-0.9, -0.6, -0.3, 0]
    frame_times: [0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1, 2.4]
  codec: {kind: strips, height: 64, width: 120, strips: 5, channels: 96, spread: 0.5}
  backbone:
    in_channels: 96
    hidden_size: 160
    num_heads: 5
    depth: 2
    depth_single_blocks: 2
    mlp_ratio: 3
    context_in_dim: 32
    vec_in_dim: 64
    axes_dim: [16, 2, 14]
    theta: 100
  plan: {accel: 1.0, lat_accel: 0.7, yaw_rate: 0.08, patch: 10, basis: 6}
  order: plan-first
  predict: clean
  learned_positions: true
  pose_shortcut: true
  shift: 1
  steps: 20

data:
  train: {kind: generated, seed: 0}
  validation: {kind: generated, seed: 1}
  validation_clips: 128
  codec_clips: 512
  reuse: 6

loss:
  plan_weight: 0.1
  drop_past: 0.03
  times: uniform
  video_shift: 4
  floor: 0.5
  clean_plan: 0.85
  independent: 0.05

optimizer: {lr: 0.002, muon_lr: 0.002, warmup: 50, decay: 0.7, betas: [0.9, 0.98]}
