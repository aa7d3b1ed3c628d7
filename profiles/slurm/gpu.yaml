# The resources of the jobs that use a GPU. With `training.device: cpu`, a job goes by the
# `default-resources` of config.yaml instead.
train:
  slurm_partition: gpu
  # gpu_model: h100
  gpu: 1
# score: # worth a GPU for the paper's translators and acceptors
#   slurm_partition: gpu
#   gpu: 1
