# For `promtool test rules`, with the rules of the cluster `lab` and `idle_minutes: 5`. A value stands for 15 s.
# A count of the samples of ALERTS shows that an alert fired once, under one set of labels, and with no break.
rule_files: [rules.yaml]
evaluation_interval: 15s
tests:
  - name: a healthy cluster has only its heartbeat
    interval: 15s
    external_labels: &lab {cluster: lab}
    input_series:
      - {series: 'up{job="node", node="node-0", instance="h"}', values: 1x40}
      - {series: 'inspan_scheduler_up{instance="h"}', values: 1x40}
    alert_rule_test:
      - eval_time: 0m
        alertname: Heartbeat
        exp_alerts:
          - exp_labels: {severity: none}
            exp_annotations: {summary: "The head of lab is up, and its alerts get through.", fix: inspan status lab}
    promql_expr_test:
      - expr: count by (alertname) (count_over_time(ALERTS[1h]))
        eval_time: 10m
        exp_samples: [{labels: '{alertname="Heartbeat"}', value: 1}]

  - name: a dead node is one alert, and a gap in the network or a restart of the controller is none
    interval: 15s
    external_labels: *lab
    input_series:
      - {series: 'up{job="node", node="node-1", instance="a"}', values: 1x3 0x19 1x20}
      - {series: 'inspan_node_lost{node="node-1", reason="Not responding", instance="h"}', values: _x12 1x13 stale}
      # The scheduler notices the gap late, and the collector tells of its end late.
      - {series: 'up{job="node", node="node-2", instance="b"}', values: 1x3 0x2 1x40}
      - {series: 'inspan_node_lost{node="node-2", reason="Not responding", instance="h"}', values: _x6 1x3 stale}
      - {series: 'inspan_scheduler_up{instance="h"}', values: 1x31 0x3 1x10}
    alert_rule_test:
      - eval_time: 2m30s
        alertname: NodeLost
        exp_alerts:
          - exp_labels: {severity: critical, node: node-1}
            exp_annotations: {summary: "node-1 is lost: it does not answer.", fix: inspan status lab}
      - eval_time: 6m15s
        alertname: NodeLost
        exp_alerts:
          - exp_labels: {severity: critical, node: node-1}
            exp_annotations: {summary: "node-1 is lost: Not responding.", fix: inspan status lab}
    promql_expr_test:
      - expr: &fired sum by (alertname, node, job_id, disk) (count_over_time(ALERTS{alertstate="firing", severity!="none"}[1d]))
        eval_time: 11m
        exp_samples: [{labels: '{alertname="NodeLost", node="node-1"}', value: 16}]

  - name: a fault is one alert while its text changes, and while its node is dead
    interval: 15s
    external_labels: *lab
    input_series:
      - {series: 'up{job="node", node="node-1", instance="a"}', values: 1x11 0x39 1x20}
      - {series: 'inspan_gpu_fault{node="node-1", fault="GPU 3 has 2 uncorrected errors"}', values: _x4 1x3 stale}
      - {series: 'inspan_gpu_fault{node="node-1", fault="GPU 3 has 9 uncorrected errors"}', values: _x8 1x3 stale _x41 1x5 stale}
      - {series: 'inspan_gpu_fault{node="node-1", fault="Xid 48"}', values: _x7 1x1 stale}
      # What Prometheus recorded before it restarted has no mark of its end.
      - {series: 'inspan:gpu_fault{node="node-1", fault="GPU 3 has 1 uncorrected error"}', values: _x4 1x2 stale}
    alert_rule_test:
      - eval_time: 12m
        alertname: GpuFault
        exp_alerts:
          - exp_labels: {severity: critical, node: node-1}
            exp_annotations:
              summary: "node-1 has a GPU fault: GPU 3 has 9 uncorrected errors."
              fix: inspan check lab -w node-1
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="GpuFault"}[1d])
        eval_time: 18m
        exp_samples: [{labels: '{alertname="GpuFault", alertstate="firing", severity="critical", node="node-1"}', value: 56}]

  - name: what the scheduler told of outlasts its silence, and that of the head's exporter
    interval: 15s
    external_labels: *lab
    input_series:
      - {series: 'up{job="node", node="node-0", instance="h"}', values: 1x23 0x3 1x40}
      - {series: 'inspan_scheduler_up{instance="h"}', values: 1x7 0x15 stale _x3 0x3 1x40}
      - {series: 'inspan_node_drained{node="node-2", reason="3 of 8 ports are active"}', values: 1x7 stale}
      - {series: 'inspan_node_drained{node="node-2", reason="4 of 8 ports are active"}', values: _x32 1x15 stale}
      - {series: 'inspan_node_lost{node="node-3", reason="down"}', values: 1x7 stale _x23 1x15 stale}
    alert_rule_test:
      - eval_time: 6m30s
        alertname: NodeDrained
        exp_alerts:
          - exp_labels: {severity: warning, node: node-2}
            exp_annotations:
              summary: "node-2 is drained: 3 of 8 ports are active."
              fix: inspan check lab -w node-2 && inspan undrain lab -w node-2
      - eval_time: 3m30s
        alertname: SchedulerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The scheduler of lab does not answer, so no job can start.", fix: inspan diagnose lab}
    promql_expr_test:
      - expr: *fired
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="NodeDrained", node="node-2"}', value: 44}
          - {labels: '{alertname="NodeLost", node="node-3"}', value: 42}
          - {labels: '{alertname="SchedulerDown"}', value: 18}

  - name: a job's name, id and diagnosis stay text
    interval: 15s
    external_labels: *lab
    input_series:
      - series: 'inspan_job_failed{job_id="7", job_name="{{ $value }} `id`", user="ada", diagnosis="Out of memory on node-1."}'
        values: 1x39 stale
      - {series: 'inspan_job_failed{job_id="-it''s $(mine)"}', values: 1x39 stale}
      - {series: 'inspan_job_stalled{job_id="8", job_name="sft", user="bo", diagnosis="no output for 10 min"}', values: 1x3 stale}
      - {series: 'inspan_job_stalled{job_id="8", job_name="sft", user="bo", diagnosis="rank 3 sleeps"}', values: _x4 1x3 stale}
    alert_rule_test:
      - eval_time: 0m
        alertname: JobFailed
        exp_alerts:
          - exp_labels: {severity: warning, job_id: "7", user: ada}
            exp_annotations:
              summary: "Job 7 ({{ $value }} `id`) of ada failed: Out of memory on node-1."
              fix: inspan diagnose lab --job=7
          - exp_labels: {severity: warning, job_id: "-it's $(mine)"}
            exp_annotations:
              summary: Job -it's $(mine) failed.
              fix: inspan diagnose lab --job='-it'\''s $(mine)'
      - {eval_time: 10m, alertname: JobFailed}
      - eval_time: 1m
        alertname: JobStalled
        exp_alerts:
          - exp_labels: {severity: warning, job_id: "8", user: bo}
            exp_annotations: {summary: "Job 8 (sft) of bo is stalled: rank 3 sleeps.", fix: inspan diagnose lab --job=8}
    promql_expr_test:
      - expr: sum(count_over_time(ALERTS{alertname="JobStalled"}[1d])) / count(count_over_time(ALERTS{alertname="JobStalled"}[1d]))
        eval_time: 10m
        exp_samples: [{labels: '{}', value: 8}]

  - name: idle GPUs are one alert a job, by that job's own time
    interval: 15s
    external_labels: *lab
    input_series:
      # Job 1 starts at 10 min on GPUs that were long idle, uses one of three, and the others from 20 min on.
      - {series: 'inspan_gpu_utilization_ratio{node="node-1", gpu="0"}', values: 0x39 0.9x60}
      - {series: 'inspan_gpu_utilization_ratio{node="node-1", gpu="1"}', values: 0.04x79 0.9x20}
      - {series: 'inspan_gpu_utilization_ratio{node="node-2", gpu="0"}', values: 0x79 0.9x20}
      - {series: 'inspan_gpu_holder{node="node-1", gpu="0", job_id="1", job_name="sft", user="ada"}', values: _x40 1x60}
      - {series: 'inspan_gpu_holder{node="node-1", gpu="1", job_id="1", job_name="sft", user="ada"}', values: _x40 1x60}
      - {series: 'inspan_gpu_holder{node="node-2", gpu="0", job_id="1", job_name="sft", user="ada"}', values: _x40 1x60}
      # Job 2 works in bursts.
      - {series: 'inspan_gpu_utilization_ratio{node="node-3", gpu="0"}', values: 0x17 1 0x17 1 0x17 1 0x17 1 0x17 1 0x5}
      - {series: 'inspan_gpu_holder{node="node-3", gpu="0", job_id="2"}', values: 1x100}
      # Job 3 is stalled, and is seen to end a little before its GPU is seen free.
      - {series: 'inspan_gpu_utilization_ratio{node="node-4", gpu="0"}', values: 0x100}
      - {series: 'inspan_gpu_holder{node="node-4", gpu="0", job_id="3"}', values: 1x41 stale}
      - {series: 'inspan_job_stalled{job_id="3"}', values: _x10 1x29 stale}
      # The node of job 4 dies after the alert, and that of job 5 before it is due.
      - {series: 'inspan_gpu_utilization_ratio{node="node-5", gpu="0"}', values: 0x29 stale}
      - {series: 'inspan_gpu_holder{node="node-5", gpu="0", job_id="4"}', values: 1x49 stale}
      - {series: 'inspan_gpu_utilization_ratio{node="node-6", gpu="0"}', values: 0x3 stale}
      - {series: 'inspan_gpu_holder{node="node-6", gpu="0", job_id="5"}', values: 1x49 stale}
    alert_rule_test:
      - eval_time: 15m
        alertname: GpusIdle
        exp_alerts:
          - exp_labels: {severity: warning, job_id: "1", user: ada}
            exp_annotations:
              summary: Job 1 (sft) of ada has left 2 of its GPUs idle for 5 minutes.
              fix: inspan diagnose lab --job=1
    promql_expr_test:
      - expr: *fired
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="GpusIdle", job_id="1"}', value: 20}
          - {labels: '{alertname="JobStalled", job_id="3"}', value: 30}
          - {labels: '{alertname="GpusIdle", job_id="4"}', value: 30}

  - name: a full disk is one alert, at its limit and while its node is dead
    interval: 15s
    external_labels: *lab
    input_series:
      - {series: 'up{job="node", node="node-1", instance="a"}', values: 1x19 0x19 1x20}
      - {series: 'node_filesystem_avail_bytes{node="node-1", device="/dev/a", fstype="ext4", mountpoint="/"}', values: &limit 90x5 110 90 140 90 110x9 stale _x19 110x9 160x10}
      - {series: 'node_filesystem_size_bytes{node="node-1", device="/dev/a", fstype="ext4", mountpoint="/"}', values: &size 1000x19 stale _x19 1000x20}
      - {series: 'node_filesystem_readonly{node="node-1", device="/dev/a", fstype="ext4", mountpoint="/"}', values: &writable 0x19 stale _x19 0x20}
      - {series: 'node_filesystem_avail_bytes{node="node-1", device="/dev/a", fstype="ext4", mountpoint="/bound"}', values: *limit}
      - {series: 'node_filesystem_size_bytes{node="node-1", device="/dev/a", fstype="ext4", mountpoint="/bound"}', values: *size}
      - {series: 'node_filesystem_readonly{node="node-1", device="/dev/a", fstype="ext4", mountpoint="/bound"}', values: *writable}
      # Neither an image nor a vast disk with 20 TB left is short.
      - {series: 'node_filesystem_avail_bytes{node="node-2", device="/dev/loop0", fstype="squashfs", mountpoint="/snap"}', values: 0x60}
      - {series: 'node_filesystem_size_bytes{node="node-2", device="/dev/loop0", fstype="squashfs", mountpoint="/snap"}', values: 1000x60}
      - {series: 'node_filesystem_readonly{node="node-2", device="/dev/loop0", fstype="squashfs", mountpoint="/snap"}', values: 1x60}
      - {series: 'node_filesystem_avail_bytes{node="node-2", device="/dev/b", fstype="xfs", mountpoint="/vast"}', values: 2e13x60}
      - {series: 'node_filesystem_size_bytes{node="node-2", device="/dev/b", fstype="xfs", mountpoint="/vast"}', values: 4e14x60}
      - {series: 'node_filesystem_readonly{node="node-2", device="/dev/b", fstype="xfs", mountpoint="/vast"}', values: 0x60}
      - {series: 'node_filesystem_files_free{node="node-2", device="/dev/c", fstype="ext4", mountpoint="/my data"}', values: 12x7 500x60}
      - {series: 'node_filesystem_files{node="node-2", device="/dev/c", fstype="ext4", mountpoint="/my data"}', values: 1000x60}
      - {series: 'node_filesystem_avail_bytes{node="node-2", device="/dev/c", fstype="ext4", mountpoint="/my data"}', values: 900x60}
      - {series: 'node_filesystem_size_bytes{node="node-2", device="/dev/c", fstype="ext4", mountpoint="/my data"}', values: 1000x60}
      - {series: 'node_filesystem_readonly{node="node-2", device="/dev/c", fstype="ext4", mountpoint="/my data"}', values: 0x60}
    alert_rule_test:
      - eval_time: 1m
        alertname: DiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1, disk: /dev/a}
            exp_annotations: {summary: / on node-1 has 90B left., fix: inspan exec lab -w node-1 -- du -x -d 2 -h -t 10M /}
          - exp_labels: {severity: warning, node: node-2, disk: /dev/c}
            exp_annotations:
              summary: /my data on node-2 has 12 inodes left.
              fix: inspan exec lab -w node-2 -- du -x -d 2 --inodes -t 1000 '/my data'
    promql_expr_test:
      - expr: *fired
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="DiskFilling", node="node-1", disk="/dev/a"}', value: 46}
          - {labels: '{alertname="DiskFilling", node="node-2", disk="/dev/c"}', value: 4}
          - {labels: '{alertname="NodeLost", node="node-1"}', value: 14}

  - name: a shared disk is one alert, which a dead node does not prolong
    interval: 15s
    external_labels: *lab
    input_series:
      - {series: 'up{job="node", node="node-1", instance="a"}', values: 1x9 0x30}
      - {series: 'node_filesystem_avail_bytes{node="node-1", device="far:/d", fstype="nfs4", mountpoint="/data"}', values: 50x9 stale}
      - {series: 'node_filesystem_size_bytes{node="node-1", device="far:/d", fstype="nfs4", mountpoint="/data"}', values: 2000x9 stale}
      - {series: 'node_filesystem_readonly{node="node-1", device="far:/d", fstype="nfs4", mountpoint="/data"}', values: 0x9 stale}
      - {series: 'node_filesystem_avail_bytes{node="node-2", device="far:/d", fstype="nfs4", mountpoint="/data"}', values: 40x19 900x20}
      - {series: 'node_filesystem_size_bytes{node="node-2", device="far:/d", fstype="nfs4", mountpoint="/data"}', values: 2000x40}
      - {series: 'node_filesystem_readonly{node="node-2", device="far:/d", fstype="nfs4", mountpoint="/data"}', values: 0x40}
      # The head exports /shared from its root, and is scraped later than the worker.
      - {series: 'node_filesystem_avail_bytes{node="node-2", device="head:/shared", fstype="nfs4", mountpoint="/shared"}', values: 50x20 900x20}
      - {series: 'node_filesystem_size_bytes{node="node-2", device="head:/shared", fstype="nfs4", mountpoint="/shared"}', values: 1000x40}
      - {series: 'node_filesystem_readonly{node="node-2", device="head:/shared", fstype="nfs4", mountpoint="/shared"}', values: 0x40}
      - {series: 'node_filesystem_avail_bytes{node="node-0", device="/dev/a", fstype="ext4", mountpoint="/"}', values: 900 50x18 900x20}
      - {series: 'node_filesystem_size_bytes{node="node-0", device="/dev/a", fstype="ext4", mountpoint="/"}', values: 1000x40}
      - {series: 'node_filesystem_readonly{node="node-0", device="/dev/a", fstype="ext4", mountpoint="/"}', values: 0x40}
    alert_rule_test:
      - eval_time: 4m
        alertname: DiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, disk: /data}
            exp_annotations:
              summary: /data, which the nodes share, has 40B left.
              fix: inspan exec lab -w node-2 -- du -x -d 2 -h -t 10M /data
          - exp_labels: {severity: warning, node: node-0, disk: /dev/a}
            exp_annotations: {summary: / on node-0 has 50B left., fix: inspan exec lab -w node-0 -- du -x -d 2 -h -t 10M /}
    promql_expr_test:
      - expr: *fired
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="DiskFilling", disk="/data"}', value: 16}
          - {labels: '{alertname="DiskFilling", node="node-0", disk="/dev/a"}', value: 15}
          - {labels: '{alertname="NodeLost", node="node-1"}', value: 25}

  - name: a disk that fills steadily is told of early, and one large copy is not
    interval: 1m
    external_labels: *lab
    input_series:
      - {series: 'node_filesystem_avail_bytes{node="node-1", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 450-3x50 300x70}
      - {series: 'node_filesystem_size_bytes{node="node-1", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 1000x120}
      - {series: 'node_filesystem_readonly{node="node-1", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 0x120}
      - {series: 'node_filesystem_avail_bytes{node="node-2", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 700x40 350x80}
      - {series: 'node_filesystem_size_bytes{node="node-2", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 1000x120}
      - {series: 'node_filesystem_readonly{node="node-2", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 0x120}
    alert_rule_test:
      - eval_time: 70m
        alertname: DiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1, disk: /dev/a}
            exp_annotations:
              summary: / on node-1 has 300B left, and at its rate is full within hours.
              fix: inspan exec lab -w node-1 -- du -x -d 2 -h -t 10M /
      - {eval_time: 110m, alertname: DiskFilling}
    promql_expr_test:
      - expr: count by (node) (count_over_time(ALERTS{alertname="DiskFilling", alertstate="firing"}[1d]))
        eval_time: 2h
        exp_samples: [{labels: '{node="node-1"}', value: 1}]
