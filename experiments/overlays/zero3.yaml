trainer:
  strategy: deepspeed_stage_3
