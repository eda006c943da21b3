trainer:
  strategy: ddp
