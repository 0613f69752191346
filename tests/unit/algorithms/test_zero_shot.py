from videotovecs.algorithms.zero_shot import build_prompts


def test_prompts_contain_the_normalized_name_and_a_non_blank_description():
    assert "news and current events" in build_prompts("News/current_events", None)
    assert "people baking" in build_prompts("B2", " people baking ")
    assert build_prompts("news", " ") == build_prompts("news", None)
