# A CloudFormation template for what cluster.yaml expects: a bucket, a security group, and a role
# for each kind of node. Ray's defaults will not do: its group opens SSH to the world, and its role
# cannot hand the workers theirs.
AWSTemplateFormatVersion: "2010-09-09"
Description: The bucket, security group and roles of a raven-platform cluster

Parameters:
  SshRange:
    Type: String
    Description: The IPv4 addresses from which you reach the cluster, such as 203.0.113.7/32
    AllowedPattern: '^([0-9]{1,3}\.){3}[0-9]{1,3}/([89]|[12][0-9]|3[0-2])$'
    ConstraintDescription: must be an IPv4 range no wider than /8, such as 203.0.113.7/32
  Vpc:
    Type: String
    Description: The id of the VPC for the nodes; if empty, the region's default VPC
    Default: ""

Conditions:
  InDefaultVpc: {"Fn::Equals": [{Ref: Vpc}, ""]}

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      LifecycleConfiguration:
        Rules:
          # The parts of a killed upload are invisible, but billed.
          - {Status: Enabled, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}}

  SecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: SSH from one address range, and all traffic among the nodes
      VpcId: {"Fn::If": [InDefaultVpc, {Ref: "AWS::NoValue"}, {Ref: Vpc}]}
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: {Ref: SshRange}}

  # A group cannot name itself in its own rules.
  AmongNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: {"Fn::GetAtt": [SecurityGroup, GroupId]}
      SourceSecurityGroupId: {"Fn::GetAtt": [SecurityGroup, GroupId]}
      IpProtocol: "-1"

  WorkspaceAccess:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - s3:AbortMultipartUpload
              - s3:DeleteObject
              - s3:GetObject
              - s3:ListBucket
              - s3:PutObject
            Resource:
              - Fn::Sub: arn:aws:s3:::${Bucket}
              - Fn::Sub: arn:aws:s3:::${Bucket}/*

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}
      ManagedPolicyArns: [{Ref: WorkspaceAccess}]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}
      ManagedPolicyArns: [{Ref: WorkspaceAccess}]
      Policies:
        - PolicyName: autoscale
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "ec2:*", Resource: "*"}
              - Effect: Allow
                Action: iam:PassRole
                Resource: {"Fn::GetAtt": [WorkerRole, Arn]}
              # EC2 makes this role at an account's first spot request. As a resource of the stack,
              # it would fail in every account that has it already.
              - Effect: Allow
                Action: iam:CreateServiceLinkedRole
                Resource: arn:aws:iam::*:role/aws-service-role/spot.amazonaws.com/*
                Condition: {StringEquals: {"iam:AWSServiceName": spot.amazonaws.com}}

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: raven-worker, Roles: [{Ref: WorkerRole}]}

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: raven-head, Roles: [{Ref: HeadRole}]}

Outputs:
  Bucket:
    Value: {Ref: Bucket}
  SecurityGroup:
    Value: {"Fn::GetAtt": [SecurityGroup, GroupId]}
