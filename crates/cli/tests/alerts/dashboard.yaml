# One of each series that the dashboard draws, as machines have them and as the exporters of Kubernetes do.
machines:
  - {series: 'inspan_gpu_utilization_ratio{node="n", gpu="0"}', values: 0.5x40}
  - {series: 'inspan_gpu_memory_used_bytes{node="n", gpu="0"}', values: 1x40}
  - {series: 'inspan_gpu_temperature_celsius{node="n", gpu="0"}', values: 60x40}
  - {series: 'inspan_gpu_power_watts{node="n", gpu="0"}', values: 300x40}
  - {series: 'inspan_gpu_ecc_errors_total{node="n", gpu="0", kind="corrected"}', values: 1x40}
  - {series: 'inspan_gpu_ecc_errors_total{node="n", gpu="0", kind="uncorrected"}', values: 1x40}
  - {series: 'inspan_gpu_fault{node="n", fault="Xid 48"}', values: 1x40}
  - {series: 'inspan_gpu_holder{node="n", gpu="0", job_id="1", job_name="a", user="ada"}', values: 1x40}
  - {series: 'inspan_gpu_holder{node="n", gpu="0", job_id="2", job_name="b", user="bo"}', values: 1x40}
  - {series: 'inspan_jobs{state="running"}', values: 2x40}
  - {series: 'inspan_gpu_seconds_total{user="ada", state="used"}', values: 0+15x40}
kubernetes:
  - {series: 'kube_node_info{node="n"}', values: 1x40}
  - {series: 'kube_pod_info{namespace="team", pod="job-1a-0-x", node="n", created_by_kind="Job", created_by_name="job-1a"}', values: 1x40}
  - {series: 'kube_pod_info{namespace="monitoring", pod="exporter", node="n", created_by_kind="DaemonSet"}', values: 1x40}
  - {series: 'node_uname_info{instance="i", namespace="monitoring", pod="exporter"}', values: 1x40}
  - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="n", gpu="0", exported_namespace="team", exported_pod="job-1a-0-x"}', values: 50x40}
  - {series: 'DCGM_FI_DEV_FB_USED{Hostname="n", gpu="0"}', values: 1x40}
  - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="n", gpu="0"}', values: 60x40}
  - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="n", gpu="0"}', values: 300x40}
  - {series: 'DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS{Hostname="n", gpu="0"}', values: 1x40}
  - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{Hostname="n", gpu="0"}', values: 1x40}
# On machines these also get the label `node`.
both:
  - {series: 'node_infiniband_port_data_received_bytes_total{instance="i", device="mlx5_0", port="1"}', values: 0+9x40}
  - {series: 'node_infiniband_port_data_transmitted_bytes_total{instance="i", device="mlx5_0", port="1"}', values: 0+9x40}
  - {series: 'node_infiniband_link_downed_total{instance="i", device="mlx5_0", port="1"}', values: 0+1x40}
  - {series: 'node_infiniband_symbol_error_total{instance="i", device="mlx5_0", port="1"}', values: 0+1x40}
  - {series: 'node_infiniband_port_errors_received_total{instance="i", device="mlx5_0", port="1"}', values: 0+1x40}
  - {series: 'node_infiniband_port_discards_transmitted_total{instance="i", device="mlx5_0", port="1"}', values: 0+1x40}
  - {series: 'node_filesystem_avail_bytes{instance="i", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 5x40}
  - {series: 'node_filesystem_size_bytes{instance="i", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 9x40}
  - {series: 'node_filesystem_files_free{instance="i", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 5x40}
  - {series: 'node_filesystem_files{instance="i", device="/dev/a", fstype="xfs", mountpoint="/"}', values: 9x40}
