"""A formula with a category in a scikit-learn pipeline, on simulated house prices."""

from pathlib import Path

import polars as pl
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from linchk.sklearn import FormulaFeatures

houses = pl.read_csv(Path(__file__).with_name("houses.csv"))
X, y = houses.drop("price"), houses["price"]

model = make_pipeline(FormulaFeatures("b0 + b1*area + b2*sqrt(age) + b3*district"), Ridge(0.1))
print("held-out R2:", cross_val_score(model, X, y).mean().round(3))
print("features:", list(model.fit(X, y)[0].get_feature_names_out()))
