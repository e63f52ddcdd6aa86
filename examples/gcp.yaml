# cluster.yaml for Google Cloud. Set project_id, and run `ray up` from the repository's root.
cluster_name: brainsweep
auth_mode: token
max_workers: 16
upscaling_speed: 4.0
idle_timeout_minutes: 2

provider:
  type: gcp
  project_id: your-project
  region: us-central1
  availability_zone: us-central1-a
  # The default network's firewall admits none of Ray's ports from outside.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}           # it holds the driver, and no worker
    node_config:
      machineType: n2-standard-4
      disks: &disk
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 150
            sourceImage: projects/ubuntu-os-accelerator-images/global/images/family/ubuntu-accelerator-2404-amd64-with-nvidia-580
  gpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 8, GPU: 1}
    node_config:
      machineType: g2-standard-8  # one L4 with 24 GB
      disks: *disk
      scheduling: {provisioningModel: SPOT, instanceTerminationAction: DELETE, onHostMaintenance: TERMINATE}

file_mounts:
  ~/dist: dist                    # from `make wheel`
  ~/study: study                  # your study file and its data
rsync_exclude: ["**/results"]

initialization_commands: []
setup_commands:
  - test -x ~/venv/bin/pip || (sudo apt-get -o DPkg::Lock::Timeout=600 update -qq && sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv && python3 -m venv ~/venv)
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
  - pip install --quiet -c ~/dist/constraints.txt "$(ls ~/dist/*.whl)[cuda13,gcs]" google-api-python-client cryptography
  - pip install --quiet --force-reinstall --no-deps ~/dist/*.whl
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_USAGE_STATS_REPORT_URL=disabled
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
