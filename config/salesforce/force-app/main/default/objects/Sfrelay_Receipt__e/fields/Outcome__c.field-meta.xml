<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Outcome__c</fullName>
    <description>delivered, dead_lettered or withheld.</description>
    <label>Outcome</label>
    <length>255</length>
    <type>Text</type>
</CustomField>
