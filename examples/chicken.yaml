# predict: a game of your own. He swerved and she did not.
theory: game
situation:
  game:
    player:
      actions: [swerve, straight]
      payoffs: [[0, -100], [100, -1000]]
    opponent:
      actions: [swerve, straight]
      payoffs: [[0, 100], [-100, -1000]]
  player: swerve
  opponent: straight
