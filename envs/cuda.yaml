# What training needs on an NVIDIA GPU, for `snakemake --sdm conda`. On Linux, PyPI's PyTorch
# brings CUDA with it. The pins are those of constraints.txt.
channels: [conda-forge]
dependencies:
  - python=3.11
  - cxx-compiler
  - pip
  - pip:
      - torch==2.13.0
      - altair==6.4.0
      - charset-normalizer==3.5.3
      - diptest==0.12.0
      - filelock==4.7.0
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==3.1.2
      - pillow==13.0.0
      - platformdirs==4.16.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - RapidFuzz==4.0.1
      - ruamel.yaml==0.19.1
      - sacrebleu==2.6.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - seaborn==0.13.2
      - tensorboard==2.22.0
      - vl-convert-python==1.9.0.post1
      - transformers==5.27.1
      - zss==1.2.0
