"""Genres, labels and clusters on MSR-VTT: every method, in five folds by group.

    python -m benchmarks.learning DIRECTORY FEATURES.npz

DIRECTORY holds `msrvtt/labels.csv`. `benchmarks.retrieval_quality` writes the features.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import get_args

import numpy as np
from sklearn.model_selection import GroupKFold

from videotovecs.algorithms import metrics
from videotovecs.algorithms.classification.classifier import predict_genres, predict_labels
from videotovecs.algorithms.classification.estimators import Method
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.classification.training import train_classifier
from videotovecs.algorithms.clustering.kmedoids import cluster_dffms, cluster_scene_vectors
from videotovecs.algorithms.types import FloatArray, l2_normalize
from videotovecs.algorithms.zero_shot import Vocabulary, build_prompts
from videotovecs.inference.encoders.text_encoder import TextEncoder
from videotovecs.inference.registry import SIGLIP
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.services.taxonomy.default_genres import DEFAULT_GENRES
from videotovecs.settings import Settings

BUDGET_S = Settings.model_fields["training_budget_s"].default
DRAW_COUNT = 2


@dataclass(frozen=True)
class Task:
    target: str
    videos: FeatureBatch
    groups: np.ndarray
    y_true: np.ndarray
    vocabulary: Vocabulary

    def predict_held_out(
        self, method: Method, select_rows=lambda rows: rows
    ) -> tuple[FloatArray, Counter]:
        """Each video's probabilities from the other folds' chosen rows, and the methods used."""
        probabilities, used = np.zeros(self.y_true.shape, np.float32), Counter()
        for others, test in GroupKFold(5, shuffle=True, random_state=0).split(
            self.y_true, groups=self.groups
        ):
            rows = select_rows(others)
            classifier = train_classifier(
                self.target,
                method,
                self.videos.select_rows(rows),
                self.y_true[rows],
                self.vocabulary,
                budget_s=BUDGET_S,
                groups=self.groups[rows],
            ).classifier
            used[classifier.method] += 1
            if self.target == "genre":
                probabilities[test] = predict_genres(
                    classifier, self.videos.select_rows(test), self.vocabulary
                )
            else:
                columns = [self.vocabulary.names.index(name) for name in classifier.names]
                probabilities[np.ix_(test, columns)] = predict_labels(
                    classifier, self.videos.select_rows(test)
                )
        return probabilities, used

    def predict_zero_shot(self) -> FloatArray:
        return predict_genres(None, self.videos, self.vocabulary)

    def compute_accuracy_and_error(self, probabilities: FloatArray) -> tuple[float, float]:
        correct = metrics.compute_top_1_hits(self.y_true, probabilities)
        return correct.mean(), metrics.compute_expected_calibration_error(
            correct, probabilities.max(axis=1)
        )


def print_table(title: str, header: list[str], rows: Iterable[list]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def iterate_method_rows(
    task: Task, compute_figures: Callable[[FloatArray], Iterable[float]]
) -> Iterable[list]:
    for method in (*get_args(Method)[1:], "auto"):
        if (task.target, method) != ("genre", "classifier_chain"):
            probabilities, used = task.predict_held_out(method)
            choices = ", ".join(f"{name} ×{count}" for name, count in used.most_common())
            yield [
                f"auto ({choices})" if method == "auto" else method,
                *compute_figures(probabilities),
            ]


def report_genres(task: Task) -> None:
    def compute_figures(probabilities):
        return *task.compute_accuracy_and_error(
            probabilities
        ), metrics.compute_mean_average_precision(task.y_true, probabilities)

    rows = [
        ["zero-shot", *compute_figures(task.predict_zero_shot())],
        *iterate_method_rows(task, compute_figures),
    ]
    print_table("Genres", ["Method", "Accuracy", "Calibration error", "mAP"], rows)


def report_tags(task: Task) -> None:
    def compute_figures(probabilities):
        measures = (
            metrics.compute_mean_average_precision,
            metrics.compute_gap,
            metrics.compute_hit_at_1,
            metrics.compute_perr,
        )
        return [measure(task.y_true, probabilities) for measure in measures]

    print_table(
        "Tags",
        ["Method", "mAP", "GAP", "Hit@1", "PERR"],
        iterate_method_rows(task, compute_figures),
    )


def evaluate_few_labels(task: Task, count: int | None, genres: int | None) -> Iterable[float]:
    """`auto`'s accuracy and calibration error with `count` examples, of only `genres` genres."""
    figures = []
    for draw in range(DRAW_COUNT if count else 1):
        rng = np.random.default_rng(draw)
        columns = rng.permutation(np.flatnonzero(task.y_true.any(axis=0)))[:genres]
        allowed = task.y_true[:, columns].any(axis=1)

        def select_rows(rows, allowed=allowed, rng=rng):
            return rng.permutation(rows[allowed[rows]])[:count]

        figures.append(
            task.compute_accuracy_and_error(task.predict_held_out("auto", select_rows)[0])
        )
    return np.mean(figures, axis=0)


def report_few_labels(own: Task, with_default_genres: Task) -> None:
    cases = [(count, None) for count in (5, 10, 20, 50, 100)] + [(20, 3), (50, 5), (90, 10)]
    rows = [
        [
            0,
            "none",
            *(
                x
                for t in (own, with_default_genres)
                for x in t.compute_accuracy_and_error(t.predict_zero_shot())
            ),
        ]
    ]
    for count, genres in cases:
        figures = (
            x
            for task in (own, with_default_genres)
            for x in evaluate_few_labels(task, count, genres)
        )
        rows.append([count, genres or "any", *figures])
    rows.append(["all", "any", "", "", *evaluate_few_labels(with_default_genres, None, None)])
    header = ["Labeled videos", "From genres", "Accuracy", "Calibration error"]
    print_table(
        "Few labels", [*header, "Accuracy, default genres listed too", "Calibration error"], rows
    )


def report_clusters(task: Task, dffms: list[FloatArray]) -> None:
    genres = task.y_true.argmax(axis=1)
    rows = []
    for metric, k in ("dffm", 20), ("scene", 20), ("scene", None):
        partition = (
            cluster_dffms(dffms, k)
            if metric == "dffm"
            else cluster_scene_vectors(task.videos.mean_scene, k)
        )
        figures = (
            metrics.compute_nmi(genres, partition.assignment),
            metrics.compute_purity(genres, partition.assignment),
        )
        rows.append([metric, k or f"automatic: {len(partition.medoids)}", *figures])
    print_table("Clusters", ["Metric", "k", "NMI", "Purity"], rows)


def load_tasks(
    directory: Path, features: Path, encode
) -> tuple[Task, Task, Task, list[FloatArray]]:
    """The tasks for genres, for genres among the default ones, and for tags; and the DFFMs."""
    with (directory / "msrvtt" / "labels.csv").open(newline="") as file:
        by_file = {row["file"]: row for row in csv.DictReader(file)}
    with np.load(features) as archive:
        rows = [by_file[name] for name in archive["files"]]
        ends = archive["counts"].cumsum()[:-1]
        scenes, dffms = (
            np.split(archive[key].astype(np.float32), ends) for key in ("scene", "dffm")
        )
    videos, groups = (
        FeatureBatch.from_keyframes(scenes, dffms),
        np.array([row["group"] for row in rows]),
    )

    @cache
    def encode_name(name: str) -> FloatArray:
        return l2_normalize(encode(build_prompts(name, None)).mean(axis=0))

    def build_task(target: str, column: str, unused: Iterable[str] = ()) -> Task:
        class_names = [set(row[column].split("|")) - {""} for row in rows]
        names = tuple(sorted(set(unused).union(*class_names)))
        y_true = np.array([[name in own for name in names] for own in class_names])
        vocabulary = Vocabulary(names, np.stack([encode_name(name) for name in names]))
        return Task(target, videos, groups, y_true, vocabulary)

    with_default_genres = build_task("genre", "genre", DEFAULT_GENRES)
    return build_task("genre", "genre"), with_default_genres, build_task("labels", "tags"), dffms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("features", type=Path)
    args = parser.parse_args()
    encoder = TextEncoder(ModelCache.from_settings(Settings()), SIGLIP, RuntimeConfig("cpu", 1))
    genres, with_default_genres, tags, dffms = load_tasks(
        args.directory, args.features, encoder.encode
    )
    print(f"{len(dffms)} videos, {sum(map(len, dffms))} keyframes")
    report_genres(genres)
    report_few_labels(genres, with_default_genres)
    report_tags(tags)
    report_clusters(genres, dffms)


if __name__ == "__main__":
    main()
