# A cluster on AWS: a CPU head, and GPU workers that come and go with the work.
# Fill in the three FILL-IN marks (docs/cluster.md), then run `ray up cluster.yaml` in this folder.
# First check your account's plan and quotas: the head bills even if no worker can start.
cluster_name: raven
max_workers: 4
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # terminate idle workers; stopped ones still bill for their disks
  workspace: s3://FILL-IN/workspace  # the bucket that docs/aws-roles.yaml made
  # For estimates only. Dollars an hour, on demand in us-east-1: correct them for your account.
  prices: {r6i.2xlarge: 0.50, g5.xlarge: 1.01}
  gpu_speed: 0.2  # of a worker's GPU, as a share of an H100's
  ask_above: 100  # dollars; at a terminal, a dearer study asks first

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it holds the drivers, and trains nothing
    node_config:
      InstanceType: r6i.2xlarge
      ImageId: &image ami-FILL-IN  # Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04)
      IamInstanceProfile: {Name: raven-head}
      # The group that docs/aws-roles.yaml made. Without one, Ray opens SSH to the world.
      SecurityGroupIds: &groups [sg-FILL-IN]
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}  # `platform sweep` plans by these: keep them true to the type
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      IamInstanceProfile: {Name: raven-worker}  # Ray gives workers no role of its own accord
      SecurityGroupIds: *groups
      BlockDeviceMappings: *disk
      # Spot machines cost less, and a lost one's trial goes on from its checkpoint.
      # InstanceMarketOptions: {MarketType: spot}

initialization_commands:
  # A new machine updates itself, and `apt-get update` does not wait for that lock.
  - timeout 600 sh -c 'until sudo apt-get update -qq; do sleep 2; done'
  - sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv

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
