trainer:
  strategy: deepspeed_stage_2
