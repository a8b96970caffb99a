# predict: she won the middle prize, and this is her face. It needs the vision extra.
theory: lottery
situation:
  prizes: [25, 60, 100]
  chances: [0.45, 0.35, 0.20]
  won: 60
cues:
  - photo: smiling.png
