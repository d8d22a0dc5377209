       IDENTIFICATION DIVISION.
       PROGRAM-ID. LUHNCHK.
      *****************************************************************
      * MODULUS 10 CHECK OF A SIXTEEN DIGIT CARD NUMBER.
      *
      * INPUT   LK-CARD-NUMBER  DIGITS ONLY, WITH NO SEPARATORS
      * OUTPUT  LK-VERDICT      Y IF THE NUMBER IS WELL FORMED
      *
      * THE CHECK CATCHES KEYING SLIPS. IT DOES NOT SHOW THAT THE
      * CARD WAS EVER ISSUED.
      *****************************************************************
       ENVIRONMENT DIVISION.
       CONFIGURATION SECTION.
       SPECIAL-NAMES.
           CLASS BANK-PREFIX IS '2' THRU '6'.

       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  CK-NUMBER           PIC 9(16).
       01  FILLER REDEFINES CK-NUMBER.
           05  CK-PAIR OCCURS 8 TIMES.
               10  CK-ODD      PIC 9.
               10  CK-EVEN     PIC 9.
       01  CK-COUNTERS.
           05  CK-POS          PIC 99.
           05  CK-SUM          PIC 9(3).

       LINKAGE SECTION.
       01  LK-CARD-NUMBER.
           05  LK-INDUSTRY     PIC X.
           05  FILLER          PIC X(15).
       01  LK-VERDICT          PIC X.
           88  LK-PASSED       VALUE 'Y'.
           88  LK-FAILED       VALUE 'N'.

       PROCEDURE DIVISION USING LK-CARD-NUMBER LK-VERDICT.
       CK-ENTRY.
           SET LK-FAILED TO TRUE
           IF LK-CARD-NUMBER NUMERIC AND LK-INDUSTRY BANK-PREFIX
               PERFORM CK-LOAD THRU CK-JUDGE
           END-IF
           GOBACK.
       CK-LOAD.
           MOVE LK-CARD-NUMBER TO CK-NUMBER
           INITIALIZE CK-COUNTERS.
      * SUM THE DIGITS, DOUBLING ODD PLACES AND CASTING OUT NINES.
       CK-ADD-DIGITS.
           PERFORM VARYING CK-POS FROM 1 BY 1 UNTIL CK-POS > 8
               ADD CK-ODD (CK-POS) CK-ODD (CK-POS) CK-EVEN (CK-POS)
                   TO CK-SUM
               IF CK-ODD (CK-POS) > 4 SUBTRACT 9 FROM CK-SUM END-IF
           END-PERFORM.
       CK-JUDGE.
           IF FUNCTION MOD (CK-SUM, 10) = 0
               SET LK-PASSED TO TRUE
           END-IF.
