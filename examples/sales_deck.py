"""A program for the sandbox, with a mistake that its author cannot see in the code."""

import pandas as pd
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

sales = pd.read_csv("sales.csv", parse_dates=["month"])
deck = Presentation()

slide = deck.slides.add_slide(deck.slide_layouts[5])
slide.shapes.title.text = "Revenue by region"
totals, data = sales.groupby("region").revenue.sum(), CategoryChartData()
data.categories = totals.index
data.add_series("Thousands", totals / 1000)
slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *map(Inches, (1, 1.7, 8, 5.3)), data)

slide = deck.slides.add_slide(deck.slide_layouts[1])
slide.shapes.title.text = "Month by month"
months = sales.groupby("month").revenue.sum()
slide.placeholders[1].text = "\n".join(f"{month:%B}: {total:,}" for month, total in months.items())
deck.save("sales.pptx")
