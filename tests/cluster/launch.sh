# Runs as process 1 of new PID, network and mount namespaces, in the test's folder.
# When it ends, the kernel ends sshd and Ray with it.
set -euo pipefail
mount --bind passwd /etc/passwd # root's home becomes ./head
mount -t tmpfs tmpfs /run && mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f key
$(command -v sshd) -f /dev/null -h "$PWD/key" -o ListenAddress=127.0.0.1 -o StrictModes=no \
    -o AuthorizedKeysFile="$PWD/key.pub" -o UsePAM=no -o PermitRootLogin=prohibit-password

ray up --yes --no-config-cache --disable-usage-stats cluster.yaml
ray submit cluster.yaml submit.py -- study/study.yaml --workers 1
ray rsync-down cluster.yaml study/results/ submitted/
ray exec cluster.yaml 'brainsweep status study/results' > status.txt

ray job submit --address http://127.0.0.1:8265 --working-dir study -- \
    brainsweep run study.yaml --address auto --workers 1 --output "$PWD/job"
ss --listening --tcp --numeric --no-header > listening.txt
