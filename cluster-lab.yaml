# A cluster of your own machines, reached over SSH.
# Fill in the FILL-IN marks (docs/cluster.md), then run `ray up cluster-lab.yaml` in this folder.
cluster_name: raven-lab
auth_mode: token

provider:
  type: local
  head_ip: FILL-IN
  worker_ips: [FILL-IN, FILL-IN]
  worker_resources: {CPU: 8, GPU: 1}  # FILL-IN: what each worker has
  workspace: /FILL-IN/workspace  # a folder that all the machines mount, or s3://bucket/prefix
  # gpu_speed: 0.2  # of a worker's GPU, as a share of an H100's; for estimates only

auth:
  ssh_user: FILL-IN
  ssh_private_key: ~/.ssh/FILL-IN  # Ray copies it to the head, so make one for this alone

# From here on, cluster.yaml and cluster-lab.yaml are the same.
# These install the pinned libraries. Each sweep brings its own copy of our code.
file_mounts:
  ~/raven-platform/README.md: README.md
  ~/raven-platform/constraints.txt: constraints.txt
  ~/raven-platform/pyproject.toml: pyproject.toml
  ~/raven-platform/platform: platform
  ~/raven-platform/reports: reports
  ~/raven-platform/search_spaces: search_spaces
  ~/raven-platform/solvers: solvers
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - python3 -m venv ~/raven-venv
  - ~/raven-venv/bin/python -m pip install --quiet --constraint ~/raven-platform/constraints.txt ~/raven-platform
  - grep -q raven-venv ~/.bashrc || echo 'export PATH=~/raven-venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

# The dashboard, which serves the Jobs API, stays on loopback: `platform` tunnels to it.
# Ray's newer autoscaler never starts a lab's workers, and Ray posts one usage report even when
# they are off, unless it is sent nowhere.
# Ray's own traffic, and a node's requests for its credentials, bypass any proxy.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)";
    export grpc_proxy= no_proxy="localhost,127.0.0.1,169.254.169.254,${no_proxy:-$NO_PROXY}";
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ RAY_worker_niceness=0
    ray start --head --port=6379 --num-cpus=0 --num-gpus=0 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)";
    export grpc_proxy= no_proxy="localhost,127.0.0.1,169.254.169.254,${no_proxy:-$NO_PROXY}";
    RAY_worker_niceness=0 ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
