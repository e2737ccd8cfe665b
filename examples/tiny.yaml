# The packaged model: about two CPU-hours. docs/model.md describes it, and docs/training.md the settings.
out: runs/tiny
steps: 10000
batch: 48
mixed_precision: true
validate_every: 250
save_every: 250

model:
  layout:
    height: 64
    width: 120
    past_times: [-0.9, -0.6, -0.3, 0]
    frame_times: [0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1, 2.4]
  codec: {kind: patches, patch: 8, channels: 48, spread: 0.5}
  frame_tokens: {reader_width: 64, painter_width: 256, painter_depth: 3}
  backbone:
    in_channels: 128
    hidden_size: 160
    num_heads: 5
    depth: 1
    depth_single_blocks: 3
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
  codec_clips: 256
  reuse: 10
  reuse_until: 6000

loss:
  plan_weight: 0.3
  drop_past: 0.03
  times: uniform
  video_shift: 10
  cells: 36
  floor: 1
  robust: 0.002
  clean_plan: 0.93
  independent: 0
  plan_draws: 2

optimizer: {lr: 0.002, muon_lr: 0.003, warmup: 50, decay: 0.75, weight_decay: 0.04, betas: [0.9, 0.98]}
