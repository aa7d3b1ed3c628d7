rule dataset:
    output:
        "results/datasets/{dataset}/dataset.json",
    log:
        "results/logs/datasets/{dataset}.log",
    conda:
        "../../envs/cpu.yaml"
    resources:
        runtime=lambda wildcards, attempt: 30 * attempt,
        mem_mb=lambda wildcards, attempt: 4000 * attempt,
    shell:
        jobs.command + " dataset {wildcards.dataset:q} {log:q} 2>&1 | tee {log:q}"
