"""Clusters, genres and labels. Each test runs on its own copy of a library that is seeded once."""

from collections import Counter

import numpy as np
import pytest

from tests.support.factories import generate_keyframe_features, seed_video
from tests.support.in_process_service import InProcessService

GENRE_NAMES = ("Alpha", "Beta", "Gamma")
"""By topic."""
TOPICS = {f"v{index:016x}": index % len(GENRE_NAMES) for index in range(60)}
"""By video id."""
VIDEO_IDS = list(TOPICS)
LABELED_IDS, UNLABELED_IDS = VIDEO_IDS[:45], VIDEO_IDS[45:]


@pytest.fixture(scope="module")
def unlabeled_library(servers):
    with servers.create_library(training_budget_s=5) as settings:
        with InProcessService(settings) as service:
            for index, (video_id, topic) in enumerate(TOPICS.items()):
                add_video(service, topic, seed=index, id=video_id, filename=f"{index}.mp4")
            service.api.wait_until_idle()
        yield settings


@pytest.fixture(scope="module")
def labeled_library(servers, unlabeled_library):
    """`LABELED_IDS` have their topic's genre, in two spellings, and one label."""
    rows = ["id,genre,tags"]
    for index, video_id in enumerate(LABELED_IDS):
        genre = GENRE_NAMES[TOPICS[video_id]]
        rows.append(f"{video_id},{genre.lower() if index > 10 else genre},tag{TOPICS[video_id]}")
    with servers.copy_library(unlabeled_library) as settings:
        with InProcessService(settings) as service:
            result = service.api.post("/labels", content="\n".join(rows)).json()
            assert (result["updated"], result["unmatched"]) == (45, [])
            service.api.wait_until_idle()
        yield settings


@pytest.fixture
def unlabeled_service(servers, unlabeled_library):
    with servers.copy_library(unlabeled_library) as settings, InProcessService(settings) as service:
        yield service


@pytest.fixture
def labeled_service(servers, labeled_library):
    with servers.copy_library(labeled_library) as settings, InProcessService(settings) as service:
        yield service


def add_video(service, topic, seed, **columns):
    # The list keeps the noise independent of the topics' directions, which have integer seeds.
    features = generate_keyframe_features(topic, 2, np.random.default_rng([seed, 1]))
    return seed_video(service.context, features, **columns)


def get_category(api, video_id):
    return api.get_json(f"/videos/{video_id}/category")


def list_video_ids(api, **filters):
    return {video["id"] for video in api.iterate_videos(**filters)}


def list_clusters(api, **params):
    return api.get_json("/clusters", **params)["items"]


def get_cluster_members(api):
    return {
        cluster["id"]: list_video_ids(api, cluster=cluster["id"]) for cluster in list_clusters(api)
    }


def test_automatic_clusters_match_the_topics(unlabeled_service):
    api = unlabeled_service.api
    topics_by_cluster = [
        sorted({TOPICS[video_id] for video_id in member_ids})
        for member_ids in get_cluster_members(api).values()
    ]
    assert sorted(topics_by_cluster) == [[0], [1], [2]]
    assert "bicycle" in " ".join(cluster["name"] for cluster in list_clusters(api))


def test_a_cluster_lists_the_members_nearest_to_its_medoid(unlabeled_service):
    api = unlabeled_service.api
    members = get_cluster_members(api)
    for cluster in list_clusters(api, members=4):
        ranked_ids = sorted(
            members[cluster["id"]],
            key=lambda video_id: get_category(api, video_id)["cluster"]["distance"],
        )
        assert [video["id"] for video in (cluster["medoid"], *cluster["members"])] == ranked_ids[:5]


def test_a_new_video_is_assigned_immediately_and_ids_survive_reclustering(unlabeled_service):
    api = unlabeled_service.api
    members = get_cluster_members(api)
    (expected_cluster_id,) = (key for key, ids in members.items() if TOPICS[min(ids)] == 1)
    video_id = add_video(unlabeled_service, 1, seed=len(TOPICS))
    assert get_category(api, video_id)["cluster"]["id"] == expected_cluster_id
    api.delete(f"/videos/{video_id}")
    for metric in ("dffm", "scene"):
        run = api.post("/clusterings?wait=600", json={"k": 3, "metric": metric}).json()
        assert (run["status"], run["k"], run["active"]) == ("ready", 3, True)
        assert get_cluster_members(api) == members


def test_a_deleted_medoid_is_replaced_by_a_member(unlabeled_service):
    api = unlabeled_service.api
    cluster = list_clusters(api)[0]
    api.delete(f"/videos/{cluster['medoid']['id']}").raise_for_status()
    (updated,) = (other for other in list_clusters(api) if other["id"] == cluster["id"])
    assert updated["size"] == cluster["size"] - 1
    assert updated["medoid"]["id"] in get_cluster_members(api)[cluster["id"]]


def test_a_new_genre_list_applies_to_predictions_immediately(unlabeled_service):
    api, video_id = unlabeled_service.api, VIDEO_IDS[0]
    items = [{"name": "weather"}, {"name": "chess", "description": "a board with pieces"}]
    assert api.put("/genres", json={"items": items}).status_code == 200
    assert {genre["name"] for genre in get_category(api, video_id)["genres"]} == {
        "weather",
        "chess",
    }
    api.wait_until_idle()
    assert video_id in list_video_ids(api, genre=get_category(api, video_id)["genre"].upper())


def test_a_dry_run_reports_unmatched_csv_rows_and_changes_nothing(unlabeled_service):
    api, (first_id, second_id) = unlabeled_service.api, VIDEO_IDS[:2]
    for seed in range(2):
        add_video(unlabeled_service, 0, seed, filename="duplicate.mp4")
    genres = api.get_json("/genres")
    rows = ["id;file;genre", f"{first_id};;x", ";unknown.mp4;x", ";duplicate.mp4;x"]
    rows += [f"{second_id};;x", f"{second_id};;y"]
    result = api.post("/labels?dry_run=true", content="\n".join(rows)).json()
    assert (result["updated"], [row["row"] for row in result["unmatched"]]) == (1, [3, 4, 5, 6])
    assert api.get_json(f"/videos/{first_id}")["genre"] is None
    assert api.get_json("/genres") == genres


def test_a_label_import_trains_classifiers_automatically(labeled_service):
    api = labeled_service.api
    for video_id in UNLABELED_IDS:
        category, topic = get_category(api, video_id), TOPICS[video_id]
        assert (category["source"], category["genre"]) == ("trained", GENRE_NAMES[topic])
        assert category["labels"][0]["name"] == f"tag{topic}"
    expected_ids = {video_id for video_id, topic in TOPICS.items() if topic == 2}
    assert list_video_ids(api, genre="gamma") == expected_ids
    assert list_video_ids(api, label="TAG2") == expected_ids
    assert len(api.get_json("/classifiers")["items"]) == 2


def test_the_review_queue_lists_unlabeled_videos_least_confident_first(labeled_service):
    videos = list(
        labeled_service.api.iterate_videos(needs_review=True, include="category", limit=4)
    )
    assert {video["id"] for video in videos} == set(UNLABELED_IDS)
    confidences = [video["category"]["confidence"] for video in videos]
    assert confidences == pytest.approx(sorted(confidences), abs=1e-5)


@pytest.mark.slow
def test_counts_and_filters_prefer_the_assigned_genre_to_the_predicted(labeled_service):
    api, video_id = labeled_service.api, UNLABELED_IDS[-1]
    predicted_genre = get_category(api, video_id)["genre"]
    other_genre = next(name for name in GENRE_NAMES if name != predicted_genre)
    for assigned_genre in (other_genre, None):
        api.patch(f"/videos/{video_id}", json={"genre": assigned_genre}).raise_for_status()
        api.wait_until_idle()
        genres = {
            video["id"]: video["genre"] or video["category"]["genre"]
            for video in api.iterate_videos(include="category")
        }
        assert genres[video_id] == (assigned_genre or predicted_genre)
        assert api.get_json("/stats")["genres"] == Counter(genres.values())
        expected_ids = {key for key, genre in genres.items() if genre == other_genre}
        assert list_video_ids(api, genre=other_genre) == expected_ids


@pytest.mark.slow
def test_a_requested_classifier_is_active_until_it_is_rolled_back(labeled_service):
    api, video_id = labeled_service.api, VIDEO_IDS[0]
    previous_id = get_category(api, video_id)["classifier_id"]
    response = api.post("/classifiers?wait=600", json={"method": "visual_words", "activate": False})
    assert response.status_code == 202
    assert (response.json()["status"], response.json()["active"]) == ("ready", False)
    forest = api.post("/classifiers?wait=600", json={"method": "random_forest"}).json()
    assert forest["metrics"]["accuracy"] > 0.9
    assert get_category(api, video_id)["classifier_id"] == forest["id"]
    assert api.post(f"/classifiers/{previous_id}/activate").json()["active"]
    api.wait_until_idle()
    assert get_category(api, video_id)["classifier_id"] == previous_id
    response = api.post("/classifiers", json={"method": "classifier_chain"})
    assert response.json()["code"] == "method_not_for_target"


def test_the_genre_list_can_change_after_training_but_must_keep_genres_in_use(labeled_service):
    api, alpha_video_id = labeled_service.api, VIDEO_IDS[0]
    assert api.put("/genres", json={"items": [{"name": "Alpha"}]}).status_code == 409
    names = ["new", "ALPHA", "Beta", "Gamma"]
    api.put("/genres", json={"items": [{"name": name} for name in names]}).raise_for_status()
    category = get_category(api, alpha_video_id)
    assert {genre["name"] for genre in category["genres"]} == set(names)
    assert category["genre"] == "ALPHA"
    api.wait_until_idle()
    assert {video["genre"] for video in api.iterate_videos(genre="alpha")} == {"ALPHA", None}


def test_the_evaluation_uses_the_assigned_genres(labeled_service):
    evaluation = labeled_service.api.get_json("/evaluation")
    assert (evaluation["videos"], evaluation["precision_at_10"], evaluation["purity"]) == (45, 1, 1)
    assert evaluation["chance"] == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.slow
def test_learning_tolerates_deletions_a_single_example_and_identical_videos(labeled_service):
    api = labeled_service.api
    api.patch(f"/videos/{VIDEO_IDS[-1]}", json={"genre": "only one"}).raise_for_status()
    run = api.post("/classifiers", json={"method": "netvlad"}).json()
    for video_id in VIDEO_IDS[:5]:
        api.delete(f"/videos/{video_id}").raise_for_status()
    assert api.get_json(f"/classifiers/{run['id']}", wait=600)["status"] == "ready"
    for video_id in VIDEO_IDS[5:]:
        api.delete(f"/videos/{video_id}").raise_for_status()
    features = generate_keyframe_features(5, 1, np.random.default_rng(0))
    identical_ids = [
        seed_video(labeled_service.context, features, genre=GENRE_NAMES[1 + index % 2])
        for index in range(12)
    ]
    api.wait_until_idle()
    assert api.post("/clusterings?wait=600", json={"k": 4}).json()["status"] == "ready"
    assert [cluster["size"] for cluster in list_clusters(api)] == [12]
    assert get_category(api, identical_ids[0])["confidence"] < 0.9
    assert "Traceback" not in labeled_service.read_log()
