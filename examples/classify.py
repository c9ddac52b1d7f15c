"""Classify the handwritten digits that come with scikit-learn, and print accuracy and time."""

from time import perf_counter

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from knnrs import KNeighborsClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

start = perf_counter()
model = KNeighborsClassifier(n_neighbors=3).fit(X_train, y_train)
predicted = model.predict(X_test)
seconds = perf_counter() - start

print(f"Handwritten digits of 8 x 8 pixels: {len(X_train):,} to learn from, {len(X_test)} to test")
print(f"Accuracy: {(predicted == y_test).mean():.1%}")
print(f"Time to fit and predict: {seconds * 1000:.1f} ms")
