"""The cluster files that we ship."""

import fcntl
import os
import re
import shutil
import subprocess

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from common import REPOSITORY
from raven_platform.cluster.billing import tariff_of
from raven_platform.cluster.config import read_cluster_file
from raven_platform.driver.cost import Tariff
from raven_platform.errors import InputError
from raven_platform.execution.resources import Nodes

FILES = ["cluster.yaml", "cluster-lab.yaml"]


def loaded(name):
    return yaml.safe_load((REPOSITORY / name).read_bytes())


@pytest.mark.parametrize("name", FILES)
def test_rays_validator_accepts_it_and_its_defaults_open_nothing(name):
    config = prepare_config(loaded(name))
    validate_config(config)
    assert config["auth_mode"] == "token"
    commands = " ".join(" ".join(each) for key, each in config.items() if key.endswith("commands"))
    assert "--dashboard-host=127.0.0.1" in commands
    assert "--constraint ~/raven-platform/constraints.txt" in commands
    assert not any(word in commands for word in ("0.0.0.0", "mlflow", "dev0"))
    assert all((REPOSITORY / path).exists() for path in config["file_mounts"].values())


def test_both_set_up_and_start_alike():
    aws, lab = map(loaded, FILES)
    shared = [key for key in lab if key.endswith(("commands", "mounts"))]
    assert "head_start_ray_commands" in shared
    assert [aws[key] for key in shared] == [lab[key] for key in shared]


def test_the_head_takes_no_trials():
    assert read_cluster_file(REPOSITORY / "cluster.yaml").nodes() == [Nodes("gpu", 4, 1, count=4)]


def test_an_estimate_without_a_cluster_uses_the_shipped_files_prices():
    assert tariff_of(read_cluster_file(REPOSITORY / "cluster.yaml"), on_gpus=True) == Tariff()


def test_the_head_may_make_the_role_for_spot_machines_and_no_other():
    (policy,) = loaded("docs/aws-roles.yaml")["Resources"]["HeadRole"]["Properties"]["Policies"]
    statements = {each["Action"]: each for each in policy["PolicyDocument"]["Statement"]}
    condition = statements["iam:CreateServiceLinkedRole"]["Condition"]
    assert condition == {"StringEquals": {"iam:AWSServiceName": "spot.amazonaws.com"}}


@pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt-get")
def test_the_first_command_waits_for_the_lock_of_apt(tmp_path):
    """The real apt-get, on folders of its own and with no source to ask."""
    for name in ("lists/partial", "etc/apt.conf.d", "etc/preferences.d", "etc/sources.list.d"):
        (tmp_path / name).mkdir(parents=True)
    folders = {"Etc": "etc", "State::lists": "lists", "Cache": "."}
    (tmp_path / "apt.conf").write_text(
        "".join(f'Dir::{key} "{tmp_path / name}";\n' for key, name in folders.items())
    )
    (tmp_path / "sudo").symlink_to(shutil.which("env"))
    variables = {"APT_CONFIG": f"{tmp_path}/apt.conf", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = loaded("cluster.yaml")["initialization_commands"][0]
    with (tmp_path / "lists/lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        update = subprocess.Popen(command, shell=True, env=variables, stderr=subprocess.PIPE)
        assert b"Could not get lock" in update.stderr.readline()
    update.communicate()
    assert update.returncode == 0


def test_aliases_count_towards_the_size_of_a_cluster_file(tmp_path):
    text = (REPOSITORY / "cluster-lab.yaml").read_text()
    many = f"[&long {'x' * 10_000}, {'*long, ' * 200}]"
    (tmp_path / "cluster.yaml").write_text(text.replace("[FILL-IN, FILL-IN]", many))
    with pytest.raises(InputError, match="aliases expand to more"):
        read_cluster_file(tmp_path / "cluster.yaml")


def test_the_range_for_ssh_must_be_given_and_cannot_be_the_world():
    parameter = loaded("docs/aws-roles.yaml")["Parameters"]["SshRange"]
    assert "Default" not in parameter
    ranges = ["203.0.113.7/32", "10.0.0.0/8", "0.0.0.0/0", "0.0.0.0/1", "::/0", "203.0.113.7", ""]
    allowed = [each for each in ranges if re.fullmatch(parameter["AllowedPattern"], each)]
    assert allowed == ranges[:2]


@pytest.mark.parametrize("has_own_vpc", [False, True])
def test_on_a_mock_of_aws_ray_takes_the_stacks_roles_and_group_and_opens_nothing(
    aws, tmp_path, has_own_vpc
):
    from ray.autoscaler._private.aws.config import bootstrap_aws
    from ray.autoscaler._private.aws.utils import client_cache, resource_cache

    for cache in (client_cache, resource_cache):  # they would hold an earlier mock's address
        cache.cache_clear()
    ec2, parameters = aws("ec2"), {"SshRange": "203.0.113.0/24"}
    vpc = ec2.describe_vpcs()["Vpcs"][0]["VpcId"]
    if has_own_vpc:
        vpc = parameters["Vpc"] = ec2.create_vpc(CidrBlock="10.1.0.0/16")["Vpc"]["VpcId"]
        subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.1.0.0/24")["Subnet"]["SubnetId"]
        ec2.modify_subnet_attribute(SubnetId=subnet, MapPublicIpOnLaunch={"Value": True})
    aws("cloudformation").create_stack(
        StackName="raven",
        TemplateBody=(REPOSITORY / "docs/aws-roles.yaml").read_text(),
        Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    outputs = aws("cloudformation").describe_stacks()["Stacks"][0]["Outputs"]
    (group_id,) = (each["OutputValue"] for each in outputs if each["OutputKey"] == "SecurityGroup")
    text = (REPOSITORY / "cluster.yaml").read_text().replace("sg-FILL-IN", group_id)
    config = prepare_config(yaml.safe_load(text))
    ec2.create_key_pair(KeyName="key")
    config["auth"]["ssh_private_key"] = str(tmp_path / "key")
    for kind in config["available_node_types"].values():
        kind["node_config"]["KeyName"] = "key"
    groups = ec2.describe_security_groups()["SecurityGroups"]
    nodes = [kind["node_config"] for kind in bootstrap_aws(config)["available_node_types"].values()]

    profiles = aws("iam").list_instance_profiles()["InstanceProfiles"]
    assert {node["IamInstanceProfile"]["Name"] for node in nodes} == {
        profile["InstanceProfileName"] for profile in profiles if profile["Roles"]
    }
    assert ec2.describe_security_groups()["SecurityGroups"] == groups
    assert [node["SecurityGroupIds"] for node in nodes] == [[group_id]] * 2
    (group,) = (each for each in groups if each["GroupId"] == group_id)
    subnet_ids = {each for node in nodes for each in node["SubnetIds"]}
    subnets = ec2.describe_subnets(SubnetIds=list(subnet_ids))
    assert {each["VpcId"] for each in (group, *subnets["Subnets"])} == {vpc}
    admitted = {
        (rule["IpProtocol"], rule.get("FromPort"), rule.get("ToPort")): [
            source.get("CidrIp") or source["GroupId"]
            for source in rule["IpRanges"] + rule["Ipv6Ranges"] + rule["UserIdGroupPairs"]
        ]
        for rule in group["IpPermissions"]
    }
    assert admitted == {("tcp", 22, 22): ["203.0.113.0/24"], ("-1", None, None): [group_id]}
