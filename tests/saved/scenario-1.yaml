- theory: theory-1.json
  situation: {win: 70, mood: tense}
  cues:
    - felt: {happy: 7}
    - rated: {cue: cue-1.json, is: slumped}
- theory: ordinal-1.json
  situation: {win: 70, mood: tense}
  cues:
    - felt: {happy: 7}
    - rated: {cue: cue-1.json, is: slumped}
