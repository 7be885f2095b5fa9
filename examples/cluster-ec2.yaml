# One small head that stays up, and spot workers that exist only while there is work.
# Put in your own image, subnet, group, key and profile: see docs/clusters.md.
name: analytics
provider: ec2
head: {instance_type: t3.micro}
pools:
  workers: {instance_type: m5.2xlarge, spot: true, max: 10, autoscale: true, idle_after: 10m}
# binary: ./covey-linux-{arch}    # needed unless you launch from Linux on the machines' architecture
ec2:
  region: us-east-1
  image: ami-0123456789abcdef0
  subnet: subnet-0123456789abcdef0
  security_groups: [sg-0123456789abcdef0]
  key_name: my-key
  key_file: ~/.ssh/my-key.pem
  instance_profile: covey-head
  disk_size: 50g
