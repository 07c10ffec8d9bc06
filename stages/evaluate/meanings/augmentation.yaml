files: {metrics.json: metrics, classifier.json: layers}
lacking: {too_few_signals: too few signals}
table:
  title: A classifier of the rare class, with added positives
  note: >-
    Each training takes the same steps, and is tested on as many held-out positives as negatives. "As they are" adds no positives.
    Repeating them adds nothing new and mostly moves the classifier's threshold, so it is the control that a generator must beat.
    AUC does not depend on that threshold.
metrics:
  f1_generated: {label: F1, goal: max, decimals: 3, beside: {As they are: f1_imbalanced, Repeated: f1_oversampled}}
  auc_generated: {label: AUC, goal: max, decimals: 3, beside: {As they are: auc_imbalanced, Repeated: auc_oversampled}}
  precision_generated: {label: Precision, test: false, decimals: 3, beside: {As they are: precision_imbalanced, Repeated: precision_oversampled}}
  recall_generated: {label: Recall, test: false, decimals: 3, beside: {As they are: recall_imbalanced, Repeated: recall_oversampled}}
