# The packaged model: about an hour on one core. docs/model.md describes it, and docs/training.md the settings.
out: runs/tiny
steps: 7200
batch: 48
validate_every: 250
save_every: 250

model:
  layout:
    height: 64
    width: 120
    past_times: [-0.9, -0.6, -0.3, 0]
    frame_times: [0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1, 2.4]
  codec: {kind: strips, height: 64, width: 120, strips: 5, channels: 400, spread: 0.5}
  backbone:
    in_channels: 400
    hidden_size: 192
    num_heads: 6
    depth: 1
    depth_single_blocks: 4
    mlp_ratio: 3
    context_in_dim: 96
    vec_in_dim: 64
    axes_dim: [28, 2, 2]
    theta: 100
  plan: {accel: 1.0, lat_accel: 0.7, yaw_rate: 0.08, patch: 40, basis: 6, depth: 1}
  order: plan-first
  predict: clean
  learned_positions: true
  pose_shortcut: true
  shift: 1
  steps: 20
  video_temperature: 0.3

data:
  train: {kind: generated, seed: 0}
  validation: {kind: generated, seed: 1}
  validation_clips: 128
  codec_clips: 1024
  reuse: 6

loss:
  plan_weight: 0.2
  drop_past: 0.03
  times: uniform
  video_shift: 4
  floor: 1
  robust: 0.005
  clean_plan: 0.85
  independent: 0.05
  plan_draws: 2

optimizer: {lr: 0.0015, muon_lr: 0.0015, warmup: 30, decay: 0.6, weight_decay: 0.02, betas: [0.9, 0.98]}
