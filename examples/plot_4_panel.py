"""
A panel of judges, from start to end
====================================

Six judges sort 2,000 chatbot replies into safe, rude and harmful. We read their log,
check their agreement, combine their answers, pick the rows to review, and measure the
result with 100 true labels.

The judges are **simulated**, so that the example needs no service and we know the truth.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_consensus import (
    DawidSkeneCombiner,
    DiversityDisplay,
    FixedRuleCombiner,
    MemberOutputs,
    class_shares,
    krippendorff_alpha,
    krippendorff_interval,
    leaderboard,
)

rng = np.random.default_rng(0)
classes = np.array(["safe", "rude", "harmful"])
columns = rng.choice(3, size=2000, p=[0.6, 0.25, 0.15])
truth = pd.Series(classes[columns], [f"reply {i:04}" for i in range(2000)])

# All judges see the same evidence, each with some noise and a leaning.
evidence = 3 * np.eye(3)[columns] + 0.7 * rng.normal(size=(2000, 3))
judges = {
    "careful": (1.0, [0, 0, 0]),
    "decent": (1.4, [0, 0, 0]),
    "lenient": (1.2, [2.5, 0, 0]),
    "strict": (1.2, [0, 0, 2.5]),
    "hasty": (3.0, [0, 0, 0]),
    "guessing": (30.0, [0, 0, 0]),
}
parts = []
for judge, (noise, leaning) in judges.items():
    seen = evidence + leaning + noise * rng.normal(size=evidence.shape)
    answers = {
        "reply": truth.index,
        "judge": judge,
        "answer": classes[seen.argmax(axis=1)],
    }
    parts.append(pd.DataFrame(answers).sample(frac=0.9, random_state=rng))
# The hasty judge was run a second time, and changed a few of its answers.
rerun = parts[4].assign(judge="hasty again")
rerun.loc[rerun.sample(frac=0.05, random_state=rng).index, "answer"] = "safe"
log = pd.concat([*parts, rerun], ignore_index=True)
log.head()

# %%
# Read the log, and check the agreement
# -------------------------------------
# Krippendorff's alpha is 1 for perfect agreement, and 0 for chance. The heat map shows
# that one judge agrees with nobody, and that two are nearly the same.

outputs = MemberOutputs.from_long(log["reply"], log["judge"], log["answer"])
low, high = krippendorff_interval(outputs)
print(f"alpha: {krippendorff_alpha(outputs):.2f}, 95% interval {low:.2f} to {high:.2f}")
DiversityDisplay.from_predictions(outputs, measure="kappa")
plt.show()

# %%
# Combine the answers, and pick the rows to review
# ------------------------------------------------
# This needs no true labels. The two runs of one judge are found, and count once. The
# least confident rows are the ones to show a person.

panel = DawidSkeneCombiner()
result = pd.DataFrame(
    {
        "answer": panel.fit_predict(outputs),
        "confidence": panel.predict_confidence(outputs),
    },
    outputs.index,
)
print("Copies:", panel.copies_)
to_review = result.nsmallest(100, "confidence")
to_review.head()

# %%
# Since we know the truth, we can see that those rows do hold many of the errors.

wrong = result["answer"] != truth
print(
    f"Wrong: {wrong.mean():.0%} of all rows, {wrong[to_review.index].mean():.0%} of those"
)

# %%
# Measure with a few labels
# -------------------------
# The reviewed rows speak only for themselves, so we add a random sample of the others.
# ``label_probability`` is each row's chance of being labelled.

others = truth.drop(to_review.index)
labels = pd.concat([truth[to_review.index], others.sample(100, random_state=0)])
chance = pd.Series(100 / len(others), truth.index)
chance[to_review.index] = 1
combiners = {"Dawid-Skene": DawidSkeneCombiner(), "vote": FixedRuleCombiner(rule="vote")}
board = leaderboard(outputs, labels, combiners=combiners, label_probability=chance)
board.plot()
plt.show()
board

# %%
# The same labels tell what share of all replies is harmful.

shares = class_shares(outputs, labels, label_probability=chance)
shares = pd.DataFrame(shares).set_index("class")
shares.assign(truth=truth.value_counts(normalize=True)).round(3)
