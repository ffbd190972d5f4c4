"""Simulated answers, (n_members, n_samples) with -1 for none, and their truth."""

import numpy as np


def skilled(skills, n_classes, seed=0):
    """Confusion matrices of members that know the class, or else guess with a bias."""
    skills = np.array(skills)[:, None, None]
    guesses = np.random.default_rng(seed).dirichlet([2] * n_classes, (len(skills), 1))
    return skills * np.eye(n_classes) + (1 - skills) * guesses


def crowd(confusion, n_samples, answered=1.0, priors=None, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(confusion.shape[1], n_samples, p=priors)
    draws = rng.random((len(confusion), n_samples, 1))
    codes = (confusion.cumsum(axis=2)[:, y, :-1] < draws).sum(axis=2)
    return np.where(rng.random(codes.shape) < answered, codes, -1), y


def independent_judges(accuracies, n_samples, n_classes=2, priors=None, seed=0):
    """Each is right with its accuracy, and otherwise gives any other class."""
    right = np.array(accuracies)[:, None, None]
    confusion = np.where(np.eye(n_classes), right, (1 - right) / (n_classes - 1))
    return crowd(confusion, n_samples, priors=priors, seed=seed)


def labelling_rules(n_rules, n_samples, priors, seed=0):
    """Each rule gives one label, mostly to samples of that class, or abstains."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(priors), n_samples, p=priors)
    labels = np.arange(n_rules)[:, None] % len(priors)
    reach = rng.uniform(0.05, 0.4, (n_rules, 1)) * np.where(labels == y, 1, 0.05)
    codes = np.where(rng.random(reach.shape) < reach, labels, -1)
    covered = (codes >= 0).any(axis=0)
    return codes[:, covered], y[covered]


def vote_accuracy(codes, y):
    return np.mean(np.argmax([(codes == k).sum(0) for k in range(y.max() + 1)], 0) == y)


def misled_panel(n_members, n_samples, n_classes=3, seed=0):
    """Members that read the same evidence, which can mislead, each with its own noise.

    Returns probabilities of shape (n_members, n_samples, n_classes), and the truth.
    """
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_samples)
    shared = 1.5 * np.eye(n_classes)[y] + rng.normal(size=(n_samples, n_classes))
    noise = np.linspace(0.5, 1.5, n_members)[:, None, None]
    scores = np.exp(shared + noise * rng.normal(size=(n_members, *shared.shape)))
    return scores / scores.sum(axis=2, keepdims=True), y


def long_crowd(n_samples, n_members, n_classes=3, per_sample=5, seed=0):
    """Return the columns sample, member and label, an answer a row, and the truth."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_samples)
    gaps = rng.integers(1, n_members // per_sample, size=(n_samples, per_sample))
    first = rng.integers(n_members, size=(n_samples, 1))
    members = ((first + gaps.cumsum(axis=1)) % n_members).ravel()
    samples = np.arange(n_samples).repeat(per_sample)
    knows = rng.random(len(samples)) < rng.uniform(0.3, 0.9, n_members)[members]
    labels = np.where(knows, y[samples], rng.integers(n_classes, size=len(samples)))
    return (samples, members, labels), y
