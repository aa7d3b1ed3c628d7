rule train:
    """Trains a seed, and with `training.seeds_per_job` the rest of its group. A fork has parents."""
    input:
        jobs.inputs(
            "train", "results/datasets/{dataset}/dataset.json", "{parent}/weights.safetensors"
        ),
    output:
        weights="results/runs/{experiment}/seed-{seed}/weights.safetensors",
        curves="results/runs/{experiment}/seed-{seed}/curves.parquet",
        record="results/runs/{experiment}/seed-{seed}/run.json",
    log:
        "results/logs/runs/{experiment}/train-{seed}.log",
    conda:
        jobs.resources.train.environment
    threads: jobs.resources.train.threads
    resources:
        gpu=jobs.resources.train.gpus,
        on_gpu=jobs.resources.train.on_gpu,
        runtime=jobs.resources.train.minutes,
        mem_mb=jobs.resources.train.memory,
    shell:
        jobs.command("train {wildcards.experiment:q} {wildcards.seed} {resources.on_gpu} {log:q}")


rule collect_seed:
    """Stands in for `train` where the first seed of a group has trained this one too."""
    input:
        jobs.inputs("collect_seed", "{leader}/run.json"),
    output:
        weights="results/runs/{experiment}/seed-{seed}/weights.safetensors",
        curves="results/runs/{experiment}/seed-{seed}/curves.parquet",
        record="results/runs/{experiment}/seed-{seed}/run.json",
    log:
        "results/logs/runs/{experiment}/collect-{seed}.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    shell:
        jobs.command("collect_seed {output.record:q}")


rule score:
    """Answers every held-out row, and those of `data.tests`, from stored weights. Runs the probes."""
    input:
        jobs.inputs(
            "score",
            "results/runs/{experiment}/seed-{seed}/weights.safetensors",
            "results/datasets/{dataset}/dataset.json",
            "{partner}/weights.safetensors",
        ),
    output:
        "results/runs/{experiment}/seed-{seed}/predictions.parquet",
    log:
        "results/logs/runs/{experiment}/score-{seed}.log",
    conda:
        jobs.resources.score.environment
    resources:
        gpu=jobs.resources.score.gpus,
        on_gpu=jobs.resources.score.on_gpu,
        runtime=jobs.resources.score.minutes,
        mem_mb=jobs.resources.score.memory,
    shell:
        jobs.command("score {wildcards.experiment:q} {wildcards.seed} {resources.on_gpu}")
