# The paper's world model: Open-Sora 2.0 with LoRA, on the front camera of nuScenes. See docs/training.md.
out: runs/opensora-nuscenes
steps: 22000
batch: 8
checkpoint_activations: true
validate_every: 500
save_every: 500

model:
  opensora: hpcai-tech/Open-Sora-v2-Video-DC-AE   # or a folder with its two safetensors files
  precision: bfloat16
  layout:                                         # 12 consecutive frames at 12 Hz, and a plan of 4 s
    height: 256
    width: 448
    past_times: [-0.25, -0.1667, -0.0833, 0]
    frame_times: [0.0833, 0.1667, 0.25, 0.3333, 0.4167, 0.5, 0.5833, 0.6667]
  codec: {kind: dcae, scaling_factor: 0.493, tiled: true}
  backbone: {depth_single_blocks: 0}              # bypassed; 38 uses them, as the paper proposes
  order: joint                                    # or plan-first
  steps: 50
  cfg: 4

lora: {rank: 16, alpha: 32, lr: 1.0e-4}

data:
  train: {kind: nuscenes, root: data/nuscenes/v1.0-trainval, stride: 12}
  validation_clips: 64                            # the last ones, held out
  cache: true

loss: {plan_weight: 1, drop_past: 0.15, times: logit-normal}

optimizer: {lr: 3.0e-4, betas: [0.9, 0.98], weight_decay: 0, clip: 1}
