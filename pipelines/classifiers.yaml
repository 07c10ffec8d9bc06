# No GAN here: which classifier reads handwritten digits best, and how much should it be regularised?
# 3 models × 4 penalties × 5 folds. It needs python3 with scikit-learn and matplotlib.
params:
  epochs: 30
stages:
  fit:
    matrix:
      model: [logistic, svm, mlp]
      alpha: [1e-4, 1e-3, 1e-2, 1e-1]
      fold: [0, 1, 2, 3, 4]
    files: [pipelines/scripts/classify.py]
    run: python3 pipelines/scripts/classify.py "$model" "$alpha" "$fold" "$epochs" "$out"
  report:
    uses: report
    gather: all
    partial: true
    inputs: {fit: fit}
    publish: true
    with:
      title: Classifiers of handwritten digits
      paired: [fold]
      labels:
        model: {logistic: Logistic regression, svm: Linear SVM, mlp: Neural network}
      metrics:
        accuracy: {goal: max, label: Accuracy, decimals: 3}
        f1.worst: {goal: max, label: F1 of the worst digit, decimals: 3}
        f1.macro: {label: Mean F1, decimals: 3, detail: true}
      curves:
        train_error: {label: Training error}
        test_error: {label: Test error}
