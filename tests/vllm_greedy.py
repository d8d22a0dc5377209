"""Prints the tokens with which vLLM continues a prompt: `vllm_greedy.py MODEL TOKENS`."""

import json
import os
import sys

from hopperline.inference.vllm_spec import CPU_ENVIRONMENT

if __name__ == "__main__":
    os.environ.update(CPU_ENVIRONMENT, VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo", VLLM_NO_USAGE_STATS="1")
    os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", HF_HUB_OFFLINE="1")
    from vllm import LLM, SamplingParams

    llm = LLM(sys.argv[1], dtype="bfloat16", max_model_len=128, max_num_seqs=1, enforce_eager=True)
    options = SamplingParams(temperature=0, max_tokens=12, ignore_eos=True)
    (output,) = llm.generate({"prompt_token_ids": json.loads(sys.argv[2])}, options, use_tqdm=False)
    print(json.dumps(list(output.outputs[0].token_ids)), flush=True)
    os._exit(0)  # so that nothing is printed after
