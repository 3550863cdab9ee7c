"""What each figure shows. A function here gives a `Chart`, which the page or Matplotlib draws."""
