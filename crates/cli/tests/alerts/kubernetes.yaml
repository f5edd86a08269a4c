# For `promtool test rules`, with the rules of four clusters in one Prometheus, each with `idle_minutes: 5`: `jobs`, `ray`
# and `slurm` in the namespace `team`, and `jobs` in `other`. The names and labels are from the exporters' sources.
rule_files: [team-jobs.yaml, team-ray.yaml, team-slurm.yaml, other-jobs.yaml]
evaluation_interval: 15s
tests:
  - name: a job's GPUs are found under either labelling, and others' are left out
    interval: 15s
    input_series:
      - {series: 'kube_node_info{node="a"}', values: 1x80}
      - {series: 'kube_pod_info{namespace="team", pod="job-1a-0-x", node="a", created_by_kind="Job", created_by_name="job-1a"}', values: 1x80}
      - {series: 'kube_pod_info{namespace="team", pod="job-1a-1-x", node="b", created_by_kind="Job", created_by_name="job-1a"}', values: 1x80}
      - {series: 'kube_pod_info{namespace="team", pod="job-2b-0-x", created_by_kind="Job", created_by_name="job-2b"}', values: 1x80}
      - {series: 'kube_pod_info{namespace="team", pod="notebook", node="c", created_by_kind="Job", created_by_name="notebook"}', values: 1x80}
      - {series: 'kube_pod_status_phase{namespace="team", pod="job-1a-0-x", phase="Running"}', values: 1x80}
      - {series: 'kube_pod_status_phase{namespace="team", pod="job-1a-0-x", phase="Pending"}', values: 0x80}
      - {series: 'kube_pod_status_phase{namespace="team", pod="job-2b-0-x", phase="Pending"}', values: 1x80}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="0", namespace="gpu-operator", pod="dcgm", exported_namespace="team", exported_pod="job-1a-0-x"}', values: 90x80}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="1", namespace="gpu-operator", pod="dcgm", exported_namespace="team", exported_pod="job-1a-0-x"}', values: 1x80}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="2", namespace="gpu-operator", pod="dcgm"}', values: 0x80}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{hostname="b", gpu="0", namespace="team", pod="job-1a-1-x"}', values: 0x80}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{hostname="c", gpu="0", namespace="team", pod="notebook"}', values: 0x80}
      - {series: 'DCGM_FI_DEV_FB_USED{Hostname="a", gpu="0"}', values: 1x80}
      - {series: 'DCGM_FI_DEV_FB_FREE{Hostname="a", gpu="0"}', values: 3x80}
    alert_rule_test:
      - eval_time: 5m
        alertname: GpusIdle
        exp_alerts:
          - exp_labels: {severity: warning, inspan_cluster: jobs, namespace: team, job_id: job-1a}
            exp_annotations: {summary: Job job-1a has left 2 of its GPUs idle for 5 minutes., fix: inspan diagnose jobs --job=job-1a}
    promql_expr_test:
      - expr: sum by (namespace, inspan_cluster) (inspan_gpu_utilization_ratio)
        exp_samples: [{labels: '{namespace="team", inspan_cluster="jobs"}', value: 0.91}]
      - expr: sum(inspan_gpu_memory_total_bytes)
        exp_samples: [{labels: '{}', value: 4194304}]
      - expr: sum by (state) (inspan_jobs)
        exp_samples: [{labels: '{state="pending"}', value: 1}, {labels: '{state="running"}', value: 1}]
      - expr: sum by (user, state) (inspan_gpu_seconds_total) > 0
        eval_time: 10m
        exp_samples: [{labels: '{user="team", state="used"}', value: 600}, {labels: '{user="team", state="idle"}', value: 1200}]
      - expr: &fired sum by (alertname, inspan_cluster, node, job_id, disk) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 10m
        exp_samples: [{labels: '{alertname="GpusIdle", inspan_cluster="jobs", job_id="job-1a"}', value: 21}]

  - name: the troubles of the cluster's nodes outlast their pods and their exporters
    interval: 15s
    input_series:
      # kube-state-metrics is away from 8 to 9 min.
      - {series: 'kube_node_info{node="a"}', values: 1x31 stale _x3 1x60}
      - {series: 'kube_pod_info{namespace="team", pod="ray-node-worker-x", node="a", created_by_kind="RayCluster", created_by_name="ray"}', values: 1x11 stale}
      - {series: 'kube_pod_info{namespace="team", pod="node-0", node="b", created_by_kind="NodeSet", created_by_name="slurm-slurm-worker-node"}', values: 1x11 stale}
      - {series: 'kube_node_status_condition{node="a", condition="Ready", status="true"}', values: 1x11 0x19 stale _x3 0x31 1x30}
      - {series: 'kube_node_status_condition{node="theirs", condition="Ready", status="true"}', values: 0x90}
      - {series: 'kube_node_spec_unschedulable{node="b"}', values: 0x3 1x27 stale _x3 1x3 0x50}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="a", gpu="3"}', values: 0x3 79x5 stale _x60 0x20}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="3"}', values: 0x9 stale _x60 0x20}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="b", gpu="0"}', values: 13x90}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="theirs", gpu="0"}', values: 79x90}
      # The device plugin restarts, and later takes a GPU out.
      - {series: 'kube_node_status_capacity{node="b", resource="nvidia_com_gpu"}', values: 8x90}
      - {series: 'kube_node_status_allocatable{node="b", resource="nvidia_com_gpu"}', values: 8x3 0x1 8x73 7x10}
    alert_rule_test:
      - eval_time: 15m
        alertname: GpuFault
        exp_alerts:
          - exp_labels: {severity: critical, inspan_cluster: ray, namespace: team, node: a}
            exp_annotations: {summary: "a has a GPU fault: GPU 3 had Xid 79.", fix: kubectl describe node a}
      - eval_time: 22m
        alertname: GpuFault
        exp_alerts:
          - exp_labels: {severity: critical, inspan_cluster: slurm, namespace: team, node: b}
            exp_annotations:
              summary: "b has a GPU fault: the device plugin has taken a GPU out of service."
              fix: kubectl describe node b
      - eval_time: 5m
        alertname: NodeLost
        exp_alerts:
          - exp_labels: {severity: critical, inspan_cluster: ray, namespace: team, node: a}
            exp_annotations: {summary: "a is lost: Kubernetes does not have it ready.", fix: inspan status ray}
      - eval_time: 5m
        alertname: NodeDrained
        exp_alerts:
          - exp_labels: {severity: warning, inspan_cluster: slurm, namespace: team, node: b}
            exp_annotations: {summary: "b is drained: it is cordoned.", fix: kubectl uncordon b}
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NodeLost", inspan_cluster="ray", node="a"}', value: 50}
          - {labels: '{alertname="GpuFault", inspan_cluster="ray", node="a"}', value: 72}
          - {labels: '{alertname="NodeDrained", inspan_cluster="slurm", node="b"}', value: 32}

  - name: a job that fails is told of for 10 minutes, and not one that is old, cancelled or someone else's
    interval: 1m
    input_series:
      - {series: 'kube_node_info{node="a"}', values: 1x40}
      - {series: 'kube_job_failed{namespace="team", job_name="job-1a", condition="true"}', values: _x15 1x25}
      - {series: 'kube_job_status_failed{namespace="team", job_name="job-1a"}', values: _x15 2x25}
      - {series: 'kube_job_failed{namespace="team", job_name="job-0d", condition="true"}', values: 1x40}
      - {series: 'kube_job_status_failed{namespace="team", job_name="job-0d"}', values: 1x40}
      - {series: 'kube_job_failed{namespace="team", job_name="job-2b", condition="true"}', values: _x15 1x25}
      - {series: 'kube_job_status_failed{namespace="team", job_name="job-2b", reason="DeadlineExceeded"}', values: _x15 1x25}
      - {series: 'kube_job_status_failed{namespace="team", job_name="job-2b", reason="Evicted"}', values: _x15 0x25}
      - {series: 'kube_job_failed{namespace="team", job_name="job-1a-output", condition="true"}', values: _x15 1x25}
      - {series: 'kube_job_status_failed{namespace="team", job_name="job-1a-output"}', values: _x15 1x25}
    alert_rule_test:
      - eval_time: 15m
        alertname: JobFailed
        exp_alerts:
          - exp_labels: {severity: warning, inspan_cluster: jobs, namespace: team, job_id: job-1a}
            exp_annotations: {summary: Job job-1a failed., fix: inspan diagnose jobs --job=job-1a}
    promql_expr_test:
      - expr: *fired
        eval_time: 40m
        exp_samples: [{labels: '{alertname="JobFailed", inspan_cluster="jobs", job_id="job-1a"}', value: 40}]

  - name: a stack's scheduler, queue, idle GPUs and disks
    interval: 15s
    input_series:
      - {series: 'kube_node_info{node="a"}', values: 1x80}
      # Ray's head is slow to start, and then its pod goes. Slurm's controller restarts.
      - {series: 'kube_pod_status_ready{namespace="team", pod="ray-head-x7k2p", condition="true"}', values: 0x19 1x19 stale}
      - {series: 'kube_pod_status_ready{namespace="team", pod="slurm-slurm-controller-0", condition="true"}', values: 1x19 0x3 1x60}
      - {series: 'slurm_jobs_pending{namespace="team", pod="slurm-slurm-controller-0"}', values: 3x80}
      - {series: 'kube_pod_info{namespace="team", pod="ray-node-worker-x", node="a", created_by_kind="RayCluster", created_by_name="ray"}', values: 1x80}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="0", exported_namespace="team", exported_pod="ray-node-worker-x"}', values: 0x80}
      - {series: 'kube_pod_info{namespace="monitoring", pod="exporter", node="a", created_by_kind="DaemonSet"}', values: 1x80}
      - {series: 'node_uname_info{instance="10.0.0.1:9100", namespace="monitoring", pod="exporter"}', values: 1x80}
      - {series: 'node_filesystem_avail_bytes{instance="10.0.0.1:9100", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 50x80}
      - {series: 'node_filesystem_size_bytes{instance="10.0.0.1:9100", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 1000x80}
      - {series: 'node_filesystem_readonly{instance="10.0.0.1:9100", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 0x80}
      - {series: 'kubelet_volume_stats_available_bytes{namespace="team", persistentvolumeclaim="slurm-shared", node="a"}', values: 70x80}
      - {series: 'kubelet_volume_stats_available_bytes{namespace="team", persistentvolumeclaim="slurm-shared", node="b"}', values: 71x80}
      - {series: 'kubelet_volume_stats_capacity_bytes{namespace="team", persistentvolumeclaim="slurm-shared", node="a"}', values: 2000x80}
    alert_rule_test:
      - eval_time: 5m
        alertname: GpusIdle
        exp_alerts:
          - exp_labels: {severity: warning, inspan_cluster: ray, namespace: team, job_id: ray}
            exp_annotations: {summary: The pods of ray have left 1 of their GPUs idle for 5 minutes., fix: inspan jobs ray}
      - eval_time: 1m
        alertname: DiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, inspan_cluster: ray, namespace: team, node: a, disk: /dev/a}
            exp_annotations: {summary: / on a has 50B left., fix: kubectl describe node a}
          - exp_labels: {severity: warning, inspan_cluster: slurm, namespace: team, disk: /shared}
            exp_annotations:
              summary: /shared, which the nodes share, has 70B left.
              fix: inspan ssh slurm --volume -- du -x -d 2 -h -t 10M /shared
    promql_expr_test:
      - expr: sum by (inspan_cluster, state) (inspan_jobs) > 0
        exp_samples: [{labels: '{inspan_cluster="slurm", state="pending"}', value: 3}]
      - expr: sum by (inspan_cluster) (count_over_time(ALERTS{alertname="SchedulerDown", alertstate="firing"}[1d]))
        eval_time: 15m
        exp_samples: [{labels: '{inspan_cluster="ray"}', value: 15}]
