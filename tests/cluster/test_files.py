"""The cluster files that we ship."""

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from raven_platform.cluster.file import read_cluster_file
from raven_platform.execution.placement import Nodes
from support import REPOSITORY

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


def test_on_a_mock_of_aws_the_roles_exist_and_only_ssh_is_open_to_the_world(aws, tmp_path):
    from ray.autoscaler._private.aws.config import bootstrap_aws

    template = (REPOSITORY / "docs/aws-roles.yaml").read_text()
    aws("cloudformation").create_stack(
        StackName="raven", TemplateBody=template, Capabilities=["CAPABILITY_NAMED_IAM"]
    )
    config = prepare_config(loaded("cluster.yaml"))
    aws("ec2").create_key_pair(KeyName="key")
    config["auth"]["ssh_private_key"] = str(tmp_path / "key")
    for kind in config["available_node_types"].values():
        kind["node_config"]["KeyName"] = "key"
    kinds = bootstrap_aws(config)["available_node_types"].values()

    profiles = aws("iam").list_instance_profiles()["InstanceProfiles"]
    assert {kind["node_config"]["IamInstanceProfile"]["Name"] for kind in kinds} == {
        profile["InstanceProfileName"] for profile in profiles if profile["Roles"]
    }
    ids = list({each for kind in kinds for each in kind["node_config"]["SecurityGroupIds"]})
    groups = aws("ec2").describe_security_groups(GroupIds=ids)["SecurityGroups"]
    rules = [rule for group in groups for rule in group["IpPermissions"]]
    assert [(rule["FromPort"], rule["ToPort"]) for rule in rules if rule["IpRanges"]] == [(22, 22)]
