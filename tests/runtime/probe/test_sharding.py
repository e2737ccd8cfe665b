import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from normlang.cli import main

JOINED = (
    "import os, sys, torch; from normlang.cli import main; "
    "torch.distributed.init_process_group('gloo', sys.argv.pop(), rank=int(os.environ['RANK']), world_size=2); main()"
)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_probe_what_one_does(tmp_path):
    options = ["probe", "--clips", "3", "--steps", "4", "--output-format", "json", "--out", str(tmp_path)]
    command = [sys.executable, "-c", JOINED, *options, (tmp_path / "store").as_uri()]
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    shared = os.environ | loopback | {"WORLD_SIZE": "2", "CUDA_VISIBLE_DEVICES": ""}
    pair = [subprocess.Popen(command, env=shared | {"RANK": r, "LOCAL_RANK": r}, stdout=subprocess.PIPE) for r in "01"]
    try:
        outputs = [process.communicate(timeout=600)[0] for process in pair]
    finally:
        for process in pair:
            process.kill()
    assert not outputs[1]
    two, one = json.loads(outputs[0]), json.loads(CliRunner().invoke(main, options).stdout)
    for name in "unguided", "brake":
        for key in "video_to_plan_m", "psnr_db":
            assert two[name][key] == pytest.approx(one[name][key], abs=0.05)
