# cluster.yaml for a lab's own machines, each with sshd, rsync and the same Python, 3.11 or later.
# Run `ray up` from the repository's root. It restarts Ray on these machines, which ends any other
# Ray processes of the same user there. Ray's ports face the lab's network, behind the token.
cluster_name: brainsweep
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: you
  ssh_private_key: ~/.ssh/id_ed25519

file_mounts:
  ~/dist: dist                    # from `make wheel`
  ~/study: study                  # your study file and its data
rsync_exclude: ["**/results"]

initialization_commands: []
setup_commands:
  - test -x ~/venv/bin/pip || python3 -m venv ~/venv
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
  - pip install --quiet -c ~/dist/constraints.txt "$(ls ~/dist/*.whl)[cuda13]"
  - pip install --quiet --force-reinstall --no-deps ~/dist/*.whl
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_REPORT_URL=disabled
    ray start --head --port=6379 --resources='{"TPU": 0}' --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    ray start --address=$RAY_HEAD_IP:6379 --resources='{"TPU": 0}' --disable-usage-stats
