"""Who may see and change the cluster itself, its users and its quotas."""

from harness.connection import request
from harness.runner import scenario
from harness.session import Session
from scenarios.common import GROUP_RESOURCE, NODE, TIMEOUT_MS
from scenarios.rights import (
    alter_quota,
    credential,
    describe_quotas,
    describe_users,
    set_credentials,
)

from .cast import USERS, check_all, check_as, errors_only, two_topics


@scenario("ApiVersions")
def greeting(s: Session) -> None:
    hello = request("ApiVersions", ClientSoftwareName="compare", ClientSoftwareVersion="1")
    check_as(s, ["nobody"], {"it": hello}, errors_only)


@scenario("DescribeCluster")
def brokers(s: Session) -> None:
    check_all(s, request("DescribeCluster", IncludeClusterAuthorizedOperations=True))


@scenario("DescribeLogDirs")
def disks(s: Session) -> None:
    topics = [{"Topic": topic.name, "Partitions": [0]} for topic in two_topics(s)]
    check_all(s, request("DescribeLogDirs", Topics=topics))


@scenario("ListConfigResources")
def configured(s: Session) -> None:
    check_all(s, request("ListConfigResources", ResourceTypes=[GROUP_RESOURCE]))


@scenario("ElectLeaders")
def elections(s: Session) -> None:
    topics = [{"Topic": topic.name, "Partitions": [0]} for topic in two_topics(s)]
    check_all(s, request("ElectLeaders", TopicPartitions=topics, TimeoutMs=TIMEOUT_MS))


@scenario("AlterPartitionReassignments")
def reassigning(s: Session) -> None:
    topics = [{"Name": it.name, "Partitions": [{"Replicas": [NODE]}]} for it in two_topics(s)]
    check_all(s, request("AlterPartitionReassignments", Topics=topics, TimeoutMs=TIMEOUT_MS))


@scenario("ListPartitionReassignments")
def reassignments(s: Session) -> None:
    check_all(s, request("ListPartitionReassignments", Topics=None, TimeoutMs=TIMEOUT_MS))


@scenario("DescribeQuorum")
def quorum(s: Session) -> None:
    topics = [{"TopicName": "__cluster_metadata", "Partitions": [{}]}]
    check_as(s, USERS, {"it": request("DescribeQuorum", Topics=topics)}, errors_only)


@scenario("UnregisterBroker")
def unregistering(s: Session) -> None:
    check_all(s, request("UnregisterBroker", BrokerId=99))


@scenario("AlterUserScramCredentials")
def setting_passwords(s: Session) -> None:
    check_all(s, set_credentials(credential(s.name("u"))))


@scenario("DescribeUserScramCredentials")
def users(s: Session) -> None:
    check_all(s, describe_users("nobody"))


@scenario("AlterClientQuotas")
def setting_quotas(s: Session) -> None:
    check_all(s, alter_quota([("user", s.name("u"))], producer_byte_rate=1024))


@scenario("DescribeClientQuotas")
def quotas(s: Session) -> None:
    check_all(s, describe_quotas(("user", 0, s.name("u"))))
