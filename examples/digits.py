"""Write handwritten digits as two tables: digits.csv with 50 labels, and new.csv with none.

The 1,797 images of 8×8 pixels are by E. Alpaydin and C. Kaynak (UCI), and come with scikit-learn.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

digits = load_digits(as_frame=True).frame.astype("Int64").rename(columns={"target": "digit"})
table, new = train_test_split(digits, test_size=297, random_state=0)
labeled = table.groupby("digit").head(5).index

table.assign(digit=table["digit"][labeled]).to_csv("digits.csv", index=False)
new.drop(columns="digit").to_csv("new.csv", index=False)
