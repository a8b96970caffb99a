# explain: the boss fires the worker and sees his face. Does he love his work? Two faces give two
# answers. It needs the vision extra.
- theory: agents
  situation: &firing
    world: boss-worker.world.yaml
    observer: boss
    about: worker
    history:
      - boss: fire
  cues:
    - photo: afraid.png
- theory: agents
  situation: *firing
  cues:
    - photo: smiling.png
