# plan: she is about to win $40. Which wheel would leave her most content and least disappointed?
theory: lottery
situation:
  chances: [1/3, 1/3, 1/3]
  won: 40
plan:
  goal: {contentment: 1, disappointment: -1}
  options:
    prizes:
      - [0, 10, 40]
      - [10, 40, 60]
      - [40, 70, 100]
