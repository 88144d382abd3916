self-hosted-runner:
  labels: [gpu, sm75, sm80, sm89, sm90]
