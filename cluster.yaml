# An AWS cluster for `ray up`: a small head, and spot GPU workers that scale from zero and back.
# docs/clusters.md goes from credentials to the report. Every command list is set here, because
# Ray's defaults for a missing one install a nightly Ray and open the dashboard to the network.
cluster_name: brainsweep
auth_mode: token
max_workers: 16
upscaling_speed: 4.0
idle_timeout_minutes: 2

provider:
  type: aws
  region: us-east-2
  cache_stopped_nodes: false      # a stopped machine's disk is still billed
  # Ray's security group admits SSH from outside, and everything else only between the nodes.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}           # it holds the driver, and no worker
    node_config:
      InstanceType: m7i.xlarge
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g6e.xlarge    # one L40S with 48 GB
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

file_mounts:
  ~/dist: dist                    # from `make wheel`
  ~/study: study                  # your study file and its data
rsync_exclude: ["**/results"]

initialization_commands: []
setup_commands:
  - test -x ~/venv/bin/pip || (sudo apt-get -o DPkg::Lock::Timeout=600 update -qq && sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv && python3 -m venv ~/venv)
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
  - pip install --quiet -c ~/dist/constraints.txt "$(ls ~/dist/*.whl)[cuda13,s3]" boto3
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
