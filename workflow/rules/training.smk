# Snakemake deletes a job's declared outputs before it starts, and again if it fails. So `train`
# writes each run into the run's hidden folder `.stored`, which no rule declares, and `collect_seed`
# links the declared files to it. Whatever happens to a job, a finished run is never lost.


rule train:
    """Trains one group of seeds, or of forks. It skips those that are already finished."""
    input:
        jobs.dataset_and_parents,
    output:
        "results/.plan/trained/{experiment}/{seeds}.json",
    log:
        "results/logs/runs/{experiment}/train-{seeds}.log",
    conda:
        jobs.requests.environment("train")
    threads: jobs.requests.training_threads
    resources:
        **jobs.requests.at_site(
            "train", runtime=jobs.requests.training_minutes, mem_mb=jobs.requests.training_memory
        ),
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} train {wildcards.experiment:q} {wildcards.seeds:q}"
        " --threads {threads} --gpus {resources.gpu} --log {log:q}"


rule collect_seed:
    """Gives one seed's files, as hard links to its stored run where the file system has those."""
    input:
        group=jobs.group_of_run,
        stale=jobs.if_untrained,
    output:
        weights="results/runs/{experiment}/seed-{seed}/weights.safetensors",
        curves="results/runs/{experiment}/seed-{seed}/curves.parquet",
        record="results/runs/{experiment}/seed-{seed}/run.json",
        group="results/runs/{experiment}/seed-{seed}/.trained-in",
    log:
        "results/logs/runs/{experiment}/collect-{seed}.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    shell:
        """
        exec 2>{log:q}
        stored=$(dirname {output.record:q})/.stored
        link() {{ ln -f "$1" "$2" || {{ cp "$1" "$2.partial" && mv "$2.partial" "$2"; }}
        }}
        basename {input.group:q} .json >{output.group:q}
        link "$stored/weights" {output.weights:q}
        link "$stored/curves" {output.curves:q}
        link "$stored/record" {output.record:q}
        """


rule score:
    """Answers every held-out row, and those of `data.tests`, from the weights. Runs the probes."""
    input:
        weights="results/runs/{experiment}/seed-{seed}/weights.safetensors",
        others=jobs.dataset_and_partners,
        stale=jobs.if_unscored,
    output:
        predictions="results/runs/{experiment}/seed-{seed}/predictions.parquet",
        stamp="results/runs/{experiment}/seed-{seed}/.predictions.parquet.stamp",
    log:
        "results/logs/runs/{experiment}/score-{seed}.log",
    conda:
        jobs.requests.environment("score")
    resources:
        **jobs.requests.at_site(
            "score", runtime=jobs.requests.scoring_minutes, mem_mb=jobs.requests.scoring_memory
        ),
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} score {wildcards.experiment:q} {wildcards.seed:q}"
        " --gpus {resources.gpu} --log {log:q}"
