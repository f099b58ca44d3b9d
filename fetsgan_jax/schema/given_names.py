"""Common given names from many languages, by which a column of people's names is recognised.

Names that are also months, places or everyday words (May, Victoria, Mark, Rose) are left out.
"""

_NAMES = """
aaron abdul abigail ada adam adrian ahmad ahmed aiko aisha akira alan albert alberto alejandro alex
alexander alexandra alexei alfie ali alice alicia amanda amara amelia amina amir amit amy ana anders
andre andrea andreas andrew angela anil anita ann anna anne anthony antoine antonio arjun arthur
ashley astrid ava ayesha barbara beatriz ben benjamin bernard beth betty bjorn bob brandon brenda
brian bruce bruno camila camille carl carla carlos carmen carol caroline catherine charles charlie
chen chiara chidi chloe chris christina christine christopher claire clara claudia cleo connor craig
cynthia dan dana daniel daniela dave david deborah deepak dennis dev diana diane diego dmitri donald
donna dorothy douglas dylan eduardo edward elena eli elijah elizabeth ella ellen emeka emil emily
emma eric erik erin esther ethan eva eve evelyn farah fatima felix fernando finn fiona francesca
francesco francisco frank fred freya gabriel gabriela gary george gerald giovanni giulia giuseppe
gloria grace greg gregory greta hana hannah hans harold harry haruto hassan heather helen helga
henry hiroshi hugo hussein ian ibrahim igor ines ingrid irene irina isaac isabel isabella ivan jack
jacob jacqueline jacques jakub james jamie jane janet jason javier jean jeff jeffrey jennifer jeremy
jerry jessica jim jin joan joanna joao joe johan johanna john jonas jonathan jorge jose joseph
joshua joyce juan judith judy julia julian julie justin kai karen karim karl kate katherine kathleen
keith kelly kenji kenneth kevin khalid kim kimberly klaus kofi kwame kyle larry lars laura lauren
layla leah leila lena leo leon li liam linda lisa lori louis louise luca lucas lucia lucy luis luke
lukas manuel marco margaret maria marie marta martha martin mary maryam mateo matteo matthew maya
megan mehmet mei melissa mia michael michelle miguel mike mina ming mohamed mohammed monica muhammad
mustafa nadia nancy naomi natalia natalie natasha nathan neha ngozi nicholas nick nicolas nicole
nikolai nina noah nora olga oliver olivia omar oscar owen pablo pamela paolo patricia patrick paul
paula pavel pedro peter petra philip pierre piotr pooja priya rachel rafael rahul raj ralph ravi
raymond rebecca ricardo richard rita robert roberto roger ronald rosa ruth ryan sakura sam samantha
samir samuel sandra sanjay sara sarah scott sean sebastian sergei sergio sharon shirley simon sofia
sophia sophie stefan stephanie stephen steve steven sunil susan sven takashi tariq tatiana teresa
theo thomas tim timothy tina tom tomas tony tyler uma ursula valentina vera victor vikram vincent
vladimir walter wei wendy william wolfgang xavier xin yan yara yasmin yuki yusuf zachary zainab zara
zoe
"""
GIVEN_NAMES = frozenset(_NAMES.split())
