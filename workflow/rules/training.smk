rule train:
    input:
        ancient(jobs.dataset),
    output:
        temp(touch("results/.plan/{experiment}/seeds-{seeds}.done")),
    log:
        "results/logs/runs/{experiment}/seeds-{seeds}.log",
    conda:
        jobs.environment
    resources:
        gpu=jobs.gpus,
        runtime=jobs.minutes,
        mem_mb=jobs.memory,
    shell:
        jobs.command
        + " train {wildcards.experiment:q} {wildcards.seeds:q} {resources.gpu} {log:q}"
        + " 2>&1 | tee -a {log:q}"
