"""Arguments of `save_tiny_model` for each architecture. The key is the default `family`."""

_SLIDING = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
_VISION = {"hidden_size": 16, "intermediate_size": 16}
_VISION_LAYERS = _VISION | {"num_hidden_layers": 1, "num_attention_heads": 2}
_VISION_BLOCKS = _VISION | {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
_MULTIMODAL_ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}

ARCHITECTURES = {
    "llama": {"sampling": {"repetition_penalty": 1.5, "no_repeat_ngram_size": 2}},
    "qwen2": {},
    "qwen3": {},
    "smollm3": {"no_rope_layer_interval": 2},
    "qwen3_moe": _EXPERTS | {"num_experts": 4},
    "mistral": {"sliding_window": 16},
    "gemma2": _SLIDING | {"attn_logit_softcapping": 1.0},
    "gemma3_text": _SLIDING,
    "gemma4_text": _SLIDING
    | {
        "num_hidden_layers": 4,
        "layer_types": _SLIDING["layer_types"] * 2,
        "num_kv_shared_layers": 2,
        "global_head_dim": 16,
        "vocab_size_per_layer_input": 512,
        "hidden_size_per_layer_input": 8,
    },
    "gpt_oss": _SLIDING | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "llama4_text": {
        "attention_chunk_size": 16,
        "floor_scale": 8,
        "no_rope_layer_interval": 2,
        "num_local_experts": 2,
        "intermediate_size_mlp": 64,
    },
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    },
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "falcon_h1": {
        "mamba_d_ssm": 32,
        "mamba_n_heads": 4,
        "mamba_d_state": 4,
        "mamba_chunk_size": 16,
    },
    "mamba": {"state_size": 4},
    "mistral3": {"model_type": "ministral3", "vision_config": _VISION_LAYERS},
    "qwen3_vl": {
        "rope_parameters": _MULTIMODAL_ROPE,
        "vision_config": _VISION_BLOCKS | {"deepstack_visual_indexes": [0]},
    },
    "glm4v": {"rope_parameters": _MULTIMODAL_ROPE, "vision_config": _VISION_BLOCKS},
    "kimi_k25": _EXPERTS
    | {
        "model_type": "deepseek_v3",
        "num_key_value_heads": 4,
        "first_k_dense_replace": 1,
        "n_routed_experts": 4,
        "n_group": 1,
        "topk_group": 1,
        "q_lora_rank": 8,
        "kv_lora_rank": 8,
        "qk_nope_head_dim": 8,
        "qk_rope_head_dim": 8,
        "v_head_dim": 8,
        "vision_config": _VISION_LAYERS,
        "outer_settings": {"projection_hidden_size": 16},
    },
    "dynamic_rope": {
        "family": "llama",
        "rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0},
        "sampling": {"repetition_penalty": 1.5},
    },
}
